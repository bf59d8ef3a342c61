//! Prometheus's remote read protocol, in its `SAMPLES` form, over the history series.

use prost::Message;
use regex::{Regex, RegexBuilder};

use crate::calendar::{Calendar, Window};
use crate::error::{Kind, Result, invalid};
use crate::limits;
use crate::query::{Context, Reservation};
use crate::rollup::history::{self, Labels};
use crate::shard::Service;

/// Prometheus's default: it takes the newest sample that is younger than this.
const LOOKBACK: i64 = 300_000;
/// Close enough together for any instant to find one.
const SPACING: i64 = 240_000;
/// Up to this many samples are sent evenly spaced, whatever the query's step.
const CHEAP_SAMPLES: usize = 200_000;
const MOST_SAMPLES: usize = 5_000_000;
/// In memory, encoded and compressed.
const SAMPLE_BYTES: usize = 48;
/// Ends a series at once, where a missing sample would let the last one linger.
const STALE: f64 = f64::from_bits(0x7ff0_0000_0000_0002);

#[derive(Message)]
struct ReadRequest {
    #[prost(message, repeated, tag = "1")]
    queries: Vec<Query>,
}

#[derive(Message)]
struct Query {
    #[prost(int64, tag = "1")]
    start: i64,
    #[prost(int64, tag = "2")]
    end: i64,
    #[prost(message, repeated, tag = "3")]
    matchers: Vec<Matcher>,
    #[prost(message, optional, tag = "4")]
    hints: Option<Hints>,
}

#[derive(Message)]
struct Matcher {
    /// `=`, `!=`, `=~` and `!~`, in that order.
    #[prost(int32, tag = "1")]
    kind: i32,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(string, tag = "3")]
    value: String,
}

#[derive(Message)]
struct Hints {
    #[prost(int64, tag = "1")]
    step: i64,
    #[prost(string, tag = "2")]
    function: String,
    #[prost(int64, tag = "3")]
    start: i64,
    #[prost(int64, tag = "4")]
    end: i64,
    #[prost(int64, tag = "7")]
    range: i64,
}

#[derive(Message)]
struct ReadResponse {
    #[prost(message, repeated, tag = "1")]
    results: Vec<QueryResult>,
}

#[derive(Message)]
struct QueryResult {
    #[prost(message, repeated, tag = "1")]
    series: Vec<TimeSeries>,
}

#[derive(Message)]
struct TimeSeries {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<Label>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
}

#[derive(Message)]
struct Label {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct Sample {
    #[prost(double, tag = "1")]
    value: f64,
    #[prost(int64, tag = "2")]
    time: i64,
}

/// What the queries of one request have in common.
struct RequestState<'a> {
    service: &'a Service,
    /// Made for the first series that is selected.
    context: Option<Context>,
    samples: usize,
    memory: Reservation,
}

pub fn answer(service: &Service, compressed: &[u8]) -> Result<Vec<u8>> {
    if snap::raw::decompress_len(compressed).map_err(invalid)? > limits::RECORD_BYTES {
        return Err(Kind::TooLarge.error(format!("the request is over the limit of {} bytes", limits::RECORD_BYTES)));
    }
    let request = snap::raw::Decoder::new().decompress_vec(compressed).map_err(invalid)?;
    let queries = ReadRequest::decode(&request[..]).map_err(invalid)?.queries;
    if queries.len() > 16 || queries.iter().any(|query| query.matchers.len() > 64) {
        return Err(invalid("the request is over the limit of 16 queries of 64 matchers"));
    }
    let mut state = RequestState { service, context: None, samples: 0, memory: Reservation::default() };
    let results = queries.iter().map(|query| query.answer(&mut state)).collect::<Result<_>>()?;
    snap::raw::Encoder::new().compress_vec(&ReadResponse { results }.encode_to_vec()).map_err(invalid)
}

/// A matcher, with its regular expression if it has one.
struct Selector<'a> {
    matcher: &'a Matcher,
    pattern: Option<Regex>,
}

impl<'a> Selector<'a> {
    fn new(matcher: &'a Matcher) -> Result<Self> {
        let is_regex = matcher.kind >= 2;
        if !is_regex {
            return Ok(Self { matcher, pattern: None });
        }
        let anchored = format!("^(?s:{})$", matcher.value);
        let pattern = RegexBuilder::new(&anchored).size_limit(1 << 20).build().map_err(invalid)?;
        Ok(Self { matcher, pattern: Some(pattern) })
    }

    /// A missing label counts as an empty one.
    fn selects(&self, labels: &Labels) -> bool {
        let label = labels.iter().find(|(name, _)| *name == self.matcher.name);
        let value = label.map_or("", |(_, value)| value.as_str());
        let is_match = match &self.pattern {
            Some(pattern) => pattern.is_match(value),
            None => value == self.matcher.value,
        };
        let is_negated = self.matcher.kind % 2 != 0;
        is_match != is_negated
    }
}

#[derive(PartialEq)]
struct SampleTime {
    time: i64,
    /// The place of the window that it falls in.
    row: usize,
}

/// The instants that are a whole number of steps from `origin`.
struct Grid {
    origin: i64,
    step: i64,
}

impl Query {
    fn answer(&self, state: &mut RequestState) -> Result<QueryResult> {
        let RequestState { service, context, samples: sample_count, memory } = state;
        // Whichever `source` Prometheus requires of this endpoint is the one that its series carry.
        let source = self.matchers.iter().find(|matcher| matcher.name == "source" && matcher.kind == 0);
        let source = ("source", source.map_or("tallyfold", |matcher| &matcher.value).to_owned());
        let selectors = self.matchers.iter().map(Selector::new).collect::<Result<Vec<_>>>()?;
        let is_selected = |labels: &Labels| selectors.iter().all(|selector| selector.selects(labels));

        let mut series = Vec::new();
        let context = match &mut *context {
            Some(context) => context,
            none => none.insert(service.context()?),
        };
        for group in history::groups(context) {
            let labelled = group.series.iter().map(|labels| [&labels[..], std::slice::from_ref(&source)].concat());
            let selected: Vec<(usize, Labels)> =
                labelled.enumerate().filter(|(_, labels)| is_selected(labels)).collect();
            if selected.is_empty() {
                continue;
            }
            let rows = group.read(service, context, self.start / 1000, self.end / 1000)?;
            let windows: Vec<_> = rows.iter().map(|row| row.window).collect();
            let times = self.sample_times(context.calendar(), &windows, context.now * 1000 + 999, selected.len());
            *sample_count += times.len() * selected.len();
            if *sample_count > MOST_SAMPLES {
                return Err(invalid(format!(
                    "the answer is over the limit of {MOST_SAMPLES} samples; select fewer series"
                )));
            }
            memory.add(times.len() * selected.len() * SAMPLE_BYTES)?;
            for (column, mut labels) in selected {
                let sample =
                    |at: &SampleTime| Sample { time: at.time, value: rows[at.row].values[column].unwrap_or(STALE) };
                let mut samples: Vec<_> = times.iter().map(sample).collect();
                // One mark is enough to end a series.
                samples.dedup_by(|next, last| next.value.is_nan() && last.value.is_nan());
                if samples.iter().any(|sample| !sample.value.is_nan()) {
                    labels.sort();
                    let labels = labels.into_iter().map(|(name, value)| Label { name: name.into(), value }).collect();
                    series.push(TimeSeries { labels, samples });
                }
            }
        }
        Ok(QueryResult { series })
    }

    fn sample_times(&self, calendar: Calendar, windows: &[Window], now: i64, series: usize) -> Vec<SampleTime> {
        let start_of = |window| calendar.first_second(window) * 1000;
        let start = self.start.max(0);
        let end = self.end.min(now);
        let span = windows.first().map_or(0, |&first| end - start.max(start_of(first))).max(0);
        let Grid { origin, step } = self.grid(span, series);
        let mut times = Vec::new();
        for (row, &window) in windows.iter().enumerate() {
            let window_start = start_of(window);
            let first = window_start.max(start);
            let last = (start_of(calendar.next(window)) - 1).min(end);
            if (first..=last).contains(&window_start) {
                times.push(SampleTime { time: window_start, row });
            }
            let first_on_grid = first.saturating_add((origin - first).rem_euclid(step));
            times.extend((first_on_grid..=last).step_by(step as usize).map(|time| SampleTime { time, row }));
        }
        times.dedup();
        times
    }

    /// A chart of a year needs a sample only at each step, which the hints give unless the query reads ranges.
    fn grid(&self, span: i64, series: usize) -> Grid {
        if let Some(hints) = &self.hints {
            let is_costly = (span / SPACING) as usize * series > CHEAP_SAMPLES;
            let first = hints.start.saturating_add(LOOKBACK);
            let is_plain = hints.range == 0 && !hints.function.ends_with("_over_time") && hints.end >= first - 1;
            if is_costly && is_plain && hints.step > SPACING && hints.start >= 0 {
                // Prometheus 3's lookback is a millisecond shorter. A window's own first sample keeps 2's exact too.
                return Grid { origin: hints.start + LOOKBACK - 1, step: hints.step };
            }
        }
        let is_short = span <= 2 * 86_400_000;
        Grid { origin: 0, step: if is_short { 60_000 } else { SPACING } }
    }
}
