//! The ceiling for any consumer: a tuned loop that takes a topic's records and does nothing with them.
//!
//! `cargo bench --bench poll -- BROKERS TOPIC RECORDS` prints the seconds that it took.

use std::time::{Duration, Instant};

use tallyfold::kafka::{Cursor, Fetcher, Probe};
use tallyfold::settings::Kafka;

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [brokers, topic, records] = &arguments[..] else { return Err("usage: BROKERS TOPIC RECORDS".into()) };
    let kafka = Kafka { brokers: Some(brokers.clone()), ..Kafka::default() };
    let (started, mut left) = (Instant::now(), records.parse::<usize>()?);
    let log = Probe::new(&kafka, topic)?.log()?;
    let starts = log.offsets.iter().flatten().map(|offsets| Cursor::at(offsets.start));
    let fetcher = Fetcher::new(&kafka, "16384")?;
    let mut stream = fetcher.start(topic, &log.topic_id, &(0..).zip(starts).collect())?;
    while left > 0 {
        left = left.saturating_sub(stream.next(4096, Duration::from_millis(20))?.records.len());
    }
    println!("{}", started.elapsed().as_secs_f64());
    Ok(())
}
