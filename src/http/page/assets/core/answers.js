// The shapes of the API's answers, as far as the page reads them. `tallyfold openapi` describes them in full.

/** @typedef {number | null} Figure Null where the store does not know it. */
/** @typedef {{ warnings?: string[], truncated?: boolean, approximate?: boolean }} Caveats */
/** @typedef {{ window: string, value?: string, complete: boolean }} WindowRow */

/**
 * @template {string} Key
 * @typedef {Caveats & { rows: (WindowRow & Record<Key, Figure>)[], total: Record<Key, Figure> }} Trend
 */

/**
 * @template Row
 * @typedef {Caveats & {
 *   rows: (Row & { window: string, value?: string, size: Figure, ended: number })[],
 *   average: Figure[], averages?: Record<string, Figure[]>, columns: string[],
 * }} Cohorts
 */

/** @typedef {{ access: "read" | "write" | "admin", needs_token: boolean }} Access */
/** @typedef {{ problems: string[], warnings: string[], lag: number, store_bytes: number, data: string | null }} Ingest */

/**
 * @typedef {{
 *   events: string[], dimensions: Record<string, string[]>, flags: string[], traits?: string[],
 *   from: string | null, to: string | null, timezone: string, week_start: string, who?: string,
 * }} Catalog
 */

/**
 * @typedef {{
 *   window?: string, value?: string, step: number, name: string, people: Figure, rate: Figure,
 *   median_seconds: Figure, complete?: boolean,
 * }} FunnelRow
 */

/**
 * @typedef {Caveats & {
 *   user_id: string, on: string, first_seen: string | null, last_seen: string | null, total_days: Figure,
 *   current_streak: Figure, longest_streak: Figure, flags: string[], traits?: Record<string, string>, online: boolean,
 *   rewards: { day: string, streak: number, kind: string, amount: number }[],
 * }} User
 */

/**
 * @typedef {{
 *   ts: string, event: string, page: string | null, revenue: Figure, currency: string | null,
 *   dimensions: Record<string, string>,
 * }} UserEvent
 */

/**
 * By the name that `tallyfold query` has for the question.
 * @typedef {{
 *   active: Trend<"users" | "events">,
 *   lifecycle: Caveats & { rows: (WindowRow & Record<"new" | "returning" | "resurrected" | "dormant", Figure>)[] },
 *   stickiness: Caveats & { rows: { days: number, value?: string, users: Figure }[] },
 *   retention: Cohorts<{ retained: Figure[] }>,
 *   funnel: Caveats & { rows: FunnelRow[], complete: boolean },
 *   uniques: Trend<"uniques" | "views">,
 *   pages: Caveats & { rows: { page: string, uniques: number, views: number }[] | null },
 *   sessions: Trend<"sessions" | "people" | "views" | "bounces" | "seconds">,
 *   revenue: Trend<"revenue" | "payments" | "payers"> & { currency: string | null },
 *   ltv: Cohorts<{ revenue: Figure[] }> & { currency: string | null },
 *   online: Caveats & { users: number },
 *   segment: Caveats & { users: Figure },
 *   "segment-users": Caveats & { ids: string[], count: number, guests: number },
 *   user: User,
 *   "user-days": Caveats & { days: string[] | null, rate: Figure, longest_streak: Figure, first_missed: string | null },
 *   "user-events": Caveats & { rows: UserEvent[] | null },
 *   leaderboard: Caveats & { rows: { rank: number, user_id: string, value: number }[] | null },
 *   status: Caveats & {
 *     events: number, rejected: Record<string, number>, skipped: Record<string, number>, users: number,
 *     guests?: number, links?: number, series: number, newest_event: string | null,
 *   },
 *   rejected: Caveats & { rows: { at: string, source: string, position: string, reason: string, record: string }[] },
 * }} Answers
 */

export {};
