// What each figure means, in the words of docs/questions.md and docs/journeys.md. Each line is a paragraph.

const WHO = "A user is a user id. Counting people adds guests, and joins each to the account that it signed in to.";
const ESTIMATE = "It is an estimate (≈), with a standard error of at most 0.81%.";
const SESSION =
  "A session is a run of one person's events without a long gap: 30 minutes, unless configured otherwise.";

export const ABOUT = {
  active: `Everybody with a matching event in the window, counted once and exactly.\n${WHO}`,
  activeInRange: `Everybody with a matching event in the whole range, counted once. It is not a sum of windows.\n${WHO}`,
  activeOnDay: `Everybody with a matching event on the range's last day, counted once and exactly.\n${WHO}`,
  rolling: `Everybody with a matching event in so many days, up to the range's last day, counted once.\n${WHO}`,
  events: "The matching events, counted exactly. The store does not know them for a segment or a trait.",
  online: "Everybody with an event in this minute or the five before it.",
  lifecycle: [
    "New: active in this window, and never did the event before it.",
    "Returning: active in this window and the previous one.",
    "Resurrected: active in this window, and neither of those.",
    "Dormant: active in the previous window and not in this one. They hang below the axis.",
  ].join("\n"),
  stickiness: "How many were active on exactly so many days of the range.",
  retention: [
    "A window's cohort is those who did the event for the first time in it, or else all who did it, as you choose.",
    "A column has the share of them who came back so many windows later. Filters narrow the cohort, not the return.",
    "The average is those retained over the cohorts' size, among the cohorts for which that column has ended.",
  ].join("\n"),
  funnel: [
    "A person reaches a step by doing it and all before it in order. Other events may lie between, and any attempt counts.",
    "The first step is in the range, and the last at most “Within” after it. Rates are over the first step.",
    "The median time runs from the first step, and is right to within 1%. Funnels count people, with guests.",
  ].join("\n"),
  visitors: `The different visitor ids, or addresses or devices, that were seen. ${ESTIMATE}`,
  views: "The visits to pages, counted exactly.",
  pages: `The pages with the most visitors in the range. Views are exact.\nVisitors are estimates (≈), with a standard error of at most 0.81%.`,
  sessions: `${SESSION}\nIt belongs to the window of its first event, and filters look at that event.`,
  bounces: `The sessions of at most one event, over all sessions.\n${SESSION}`,
  sessionLength: `The time from each session's first event to its last, added up, over all sessions.\n${SESSION}`,
  revenue: "The exact sum of the events' revenue, less refunds, in one currency. Nothing is converted.",
  payments: "The events that have a revenue, be it zero or a refund.",
  payers: "The different people with a payment.",
  ltv: [
    "A window's cohort is the people who did the event for the first time in it.",
    "A column has all that they paid from the start of their window to the end of that later one.",
    "The average is that for each person, among the cohorts for which the column has ended.",
  ].join("\n"),
  segment: `Everybody whom the segment's text describes, counted exactly. “not” is relative to all who are known.\n${WHO}`,
  segmentUsers: "The ids of the segment's users. Guests have no id to list.",
  user: [
    "As of the range's last day. A streak is a run of dates with the event, or without one, with any activity.",
    "Yesterday's streak stands until today ends.",
  ].join("\n"),
  userDays: "The dates of the range on which the user did the event. The share is of the days that have begun.",
  userEvents: "The events of the user's person, newest first, with those from before they signed in.",
  mostDays: "Users by their number of dates with the event in the range. Ties share a rank.",
  longestStreak: "Users by their longest run of dates with the event in the range. Ties share a rank.",
  status: [
    "Counts since the store was made. A rejected record could not be read. A skipped one was left out on purpose, such as a repeat.",
    "A series is a combination of an event and the values of its dimensions.",
  ].join("\n"),
  ingest: "Lag is the records in Kafka that have not been read yet.",
  rejected: "The latest records that could not be read, each up to its first kibibyte.",
};
