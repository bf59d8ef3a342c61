//! `simulate` and `demo`.

use std::io::{BufWriter, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use super::arguments::{Population, SimulateOptions};
use crate::app;
use crate::calendar::DAY;
use crate::clock::{Clock, Millis};
use crate::error::{Result, invalid};
use crate::event::input::{Input, Paths};
use crate::event::{Batch, Decoder, Mapping, Origin, Pace};
use crate::kafka::{EmbeddedBroker, Sender};
use crate::settings::Reward;
use crate::settings::{Kafka, NamedFunnel, Settings};
use crate::shape::{TraitRule, Who};
use crate::simulate::{Event, Simulation};
use crate::source::{decode_in_order, watch_fields};
use crate::stop::{Stop, Worker};
use crate::store::database_path;

impl Population {
    fn simulation(&self, now: Millis) -> Simulation {
        Simulation {
            users: self.users,
            days: self.days,
            first_day: now / 1000 / DAY - i64::from(self.days),
            seed: self.seed,
        }
    }
}

enum Outlet {
    Lines(BufWriter<std::io::Stdout>),
    Kafka { sender: Sender, activity_topic: String, visit_topic: String },
}

impl Outlet {
    fn kafka(kafka: &Kafka) -> Result<Self> {
        let (first, last) =
            kafka.topics.first().zip(kafka.topics.last()).ok_or_else(|| invalid("kafka.topics is empty"))?;
        let sender = Sender::idempotent(kafka)?;
        Ok(Self::Kafka { sender, activity_topic: first.clone(), visit_topic: last.clone() })
    }

    fn send(&mut self, event: &Event) -> Result<()> {
        match self {
            Self::Lines(lines) => Ok(writeln!(lines, "{}", event.json)?),
            Self::Kafka { sender, activity_topic, visit_topic } => {
                let topic = if event.is_visit { visit_topic } else { activity_topic };
                sender.send(topic, None, event.json.as_bytes())
            }
        }
    }

    fn flush(&mut self) -> Result<()> {
        match self {
            Self::Lines(lines) => Ok(lines.flush()?),
            Self::Kafka { sender, .. } => sender.flush(),
        }
    }

    /// Sends the events after `after`, each once its time has come. Without `live`, ends at the first that has not.
    fn play(&mut self, simulation: &Simulation, after: Millis, live: Option<&Stop>) -> Result<()> {
        let clock = Clock::system();
        let first_day = simulation.first_day.max(after / 1000 / DAY);
        for day in first_day.. {
            let events = simulation.day(day);
            for event in events.iter().filter(|event| event.at > after) {
                if !self.wait_until(event.at, &clock, live)? {
                    return Ok(());
                }
                self.send(event)?;
            }
            let midnight = (day + 1) * DAY * 1000;
            if !self.wait_until(midnight, &clock, live)? {
                return Ok(());
            }
        }
        Ok(())
    }

    /// Says whether `at` has come. Waits only if `live`, and until that is set.
    fn wait_until(&mut self, at: Millis, clock: &Clock, live: Option<&Stop>) -> Result<bool> {
        let Ok(millis_left) = u64::try_from(at - clock.millis()) else { return Ok(true) };
        self.flush()?;
        let Some(stop) = live else { return Ok(false) };
        let is_stopped = stop.wait(Duration::from_millis(millis_left));
        Ok(!is_stopped)
    }
}

pub fn simulate(settings: &Settings, options: &SimulateOptions) -> Result<()> {
    let to_kafka = settings.kafka.brokers.is_some() && !options.stdout;
    let mut outlet =
        if to_kafka { Outlet::kafka(&settings.kafka)? } else { Outlet::Lines(BufWriter::new(std::io::stdout())) };
    let simulation = options.population.simulation(Clock::system().millis());
    let live = options.live.then(Stop::default);
    outlet.play(&simulation, 0, live.as_ref())
}

/// Takes only the address, the tokens and the like from the configuration: a demo never touches real data.
pub fn demo(
    base: Settings,
    listen: Option<SocketAddr>,
    has_own_data: bool,
    population: &Population,
    config: Option<&Path>,
) -> Result<()> {
    let scratch = tempfile::Builder::new().prefix("tallyfold-demo-").tempdir()?;
    let data = if has_own_data { base.data } else { scratch.path().into() };
    if database_path(&data).exists() {
        return Err(invalid(format!(
            "{} holds a store, which the demo would fill with made-up events",
            data.display()
        )));
    }
    let broker = EmbeddedBroker::start()?;
    let kafka = Kafka { brokers: Some(broker.address()), ..Kafka::default() };
    for topic in &kafka.topics {
        broker.create_topic(topic, 3)?;
    }
    let segments =
        [("regulars", "at_least(5, login, -6d..today)"), ("lapsed_vips", "flag(vip) and not active(-13d..today)")];
    let funnel = r#"viewed("/pricing") then did(signup) then did(checkout) then did(purchase)"#;
    let funnel = NamedFunnel::Table { q: funnel.into(), within: Some("7d".into()) };
    let channel = Paths::One("param(page, utm_source)".into());
    let every = 7.try_into().expect("seven is not zero");
    let settings = Settings {
        data,
        listen: listen.unwrap_or(base.listen),
        dimensions: vec!["platform".into()],
        who: Some(Who::People),
        traits: [("channel".to_owned(), TraitRule::First), ("plan".to_owned(), TraitRule::Latest)].into(),
        input: Input { fields: [("channel".to_owned(), channel)].into(), ..Input::default() },
        kafka,
        funnels: [("purchase".to_owned(), funnel)].into(),
        segments: segments.map(|(name, query)| (name.into(), query.into())).into(),
        rewards: Some(vec![Reward { event: "checkin".into(), every, kind: "coins".into(), amount: 50, from: None }]),
        rollups: base.rollups,
        auth: base.auth,
        tls: base.tls,
        storage: base.storage,
        ..Settings::default()
    };
    let listener = app::bind(&settings)?;
    let node = app::serving_node(settings)?;
    node.settle_rules()?;

    // The embedded broker keeps only a few megabytes, so the history goes straight to the store.
    let service = &node.service;
    let now = service.clock.millis();
    let simulation = population.simulation(now);
    let mapping = Mapping::new(&node.settings.input, &service.schema)?;
    tracing::info!(days = population.days, users = population.users, "simulating history");
    let decode = |day| {
        let mut decoder = Decoder::new(&mapping, "demo", now);
        let events = simulation.day(day);
        for event in events.iter().filter(|event| event.at <= now) {
            decoder.text(event.json.as_bytes(), Origin::line(1));
        }
        Ok(Batch { pace: Pace::Backlog, ..decoder.finish() })
    };
    decode_in_order((simulation.first_day..=now / 1000 / DAY).map(Ok), decode, |batch| {
        // The first live events may well lack a field that the history has.
        watch_fields(&mapping, &batch);
        service.shards.submit(batch)
    })?;
    service.shards.commit(Batch::default())?;

    let mut outlet = Outlet::kafka(&node.settings.kafka)?;
    let _traffic = Worker::spawn("simulate", move |stop| {
        if let Err(error) = outlet.play(&simulation, now, Some(&stop)) {
            tracing::warn!(%error, "live traffic stopped");
        }
    });
    app::serve(node, listener, config)
}
