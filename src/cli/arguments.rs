//! The command line.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use super::output::Format;
use super::query::Asked;

#[derive(Parser)]
#[command(version, about)]
pub struct Arguments {
    /// A TOML file; TALLYFOLD_* variables and flags apply over it
    #[arg(long, global = true, value_name = "FILE", help_heading = "Everywhere")]
    pub config: Option<PathBuf>,
    /// The store's folder [default: tallyfold-data]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Everywhere")]
    pub data: Option<PathBuf>,
    /// Go through the server at this URL, with the configured token
    #[arg(long, global = true, value_name = "URL", help_heading = "Everywhere")]
    pub server: Option<String>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Consume Kafka, and serve the API, the page and /metrics
    Serve {
        /// An IP address and a port [default: 127.0.0.1:9464]
        #[arg(long, value_name = "ADDRESS")]
        listen: Option<SocketAddr>,
    },
    /// Serve a scratch store with simulated history, and live traffic through an embedded broker
    Demo {
        /// An IP address and a port [default: 127.0.0.1:9464]
        #[arg(long, value_name = "ADDRESS")]
        listen: Option<SocketAddr>,
        #[command(flatten)]
        population: Population,
    },
    /// Fold files, or Redis's bitmaps. Run again, it resumes and counts nothing twice
    Import(ImportOptions),
    /// Write a row for each user, day and event
    Export(ExportOptions),
    /// Ask a question
    #[command(subcommand)]
    Query(Asked),
    /// Send simulated events to Kafka or, without kafka.brokers, to standard output
    Simulate(SimulateOptions),
    /// Show the latest rejected records, and why
    Rejected {
        /// How many
        #[arg(long, default_value_t = 20)]
        limit: usize,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Remove days, so that they can be imported again
    Forget {
        /// The first day to remove
        #[arg(long, allow_hyphen_values = true)]
        from: String,
        /// The last day to remove
        #[arg(long, allow_hyphen_values = true)]
        to: String,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
    /// Remove a user's id from the store; past counts stay
    Erase {
        /// As events spell it
        id: String,
        /// Erase it although the store has never seen it, so that it is never stored
        #[arg(long)]
        unknown: bool,
    },
    /// List the erased users' fingerprints, or apply such a list to a restored backup
    Erasures {
        /// What this command printed; - is standard input
        #[arg(long, value_name = "FILE")]
        apply: Option<PathBuf>,
    },
    /// Copy the store, even while it is served
    Backup {
        /// A new or empty folder, on the machine of the store
        folder: PathBuf,
    },
    /// Check a backup, and copy it into an empty --data
    Restore {
        /// What `backup` wrote
        folder: PathBuf,
    },
    /// Print the configuration without its secrets, try what it connects to, and read every stored value
    Check {
        /// Do not try the brokers, the registry and the checkpoints
        #[arg(long)]
        offline: bool,
    },
    /// Go on reading a topic that stopped because records are missing
    AcceptGap {
        /// One of kafka.topics or, with --keep-offsets, a stopped cluster's cluster.topic
        topic: String,
        /// Go on at the stored offsets, as the topic has moved with its offsets to other brokers
        #[arg(long)]
        keep_offsets: bool,
    },
    /// Look at a cluster, or apply settings to it
    #[command(subcommand)]
    Cluster(ClusterCommand),
    /// Turn a store, or a stopped cluster, into the checkpoints of the cluster in --config
    Reshard {
        /// One machine's data folder
        #[arg(
            long,
            value_name = "DIR",
            required_unless_present = "from_checkpoints",
            conflicts_with = "from_checkpoints"
        )]
        from_store: Option<PathBuf>,
        /// The old cluster's cluster.checkpoints
        #[arg(long, value_name = "URL")]
        from_checkpoints: Option<String>,
    },
    /// Print each input preset
    Presets,
    /// Print the OpenAPI description
    Openapi,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages
    Manual {
        /// It is made if it is missing
        folder: PathBuf,
    },
}

#[derive(Subcommand)]
pub enum ClusterCommand {
    /// Show each shard's node, state and checkpoint
    Status {
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Make this node's keep, dimensions, activity, rewards and limits the cluster's, even if that deletes history
    Apply,
}

#[derive(Args)]
pub struct ImportOptions {
    /// JSON Lines, JSON, CSV, TSV, Parquet or access logs, plain or in gzip, zstd or zip, or a folder of them; - is standard input. Or a redis:// or rediss:// URL
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Skip events before this day
    #[arg(long, allow_hyphen_values = true)]
    pub from: Option<String>,
    /// Skip events after this day
    #[arg(long, allow_hyphen_values = true)]
    pub to: Option<String>,
    /// segment, posthog, amplitude, mixpanel, snowplow, ga4, caddy or access-log
    #[arg(long)]
    pub preset: Option<String>,
    /// Where a field is, like user_id=customer or ts=meta.time
    #[arg(long = "field", value_name = "FIELD=PATH")]
    pub fields: Vec<String>,
    /// The lines' format, as nginx's log_format gives it
    #[arg(long, value_name = "FORMAT")]
    pub log_format: Option<String>,
    /// For ambiguous times, like %d/%m/%Y; or `days` since 1970, or `spreadsheet`
    #[arg(long)]
    pub time_format: Option<String>,
    /// The project to read, where the files hold several
    #[arg(long, value_name = "NAME")]
    pub project: Vec<String>,
    /// Count the records even where an overlap cannot be resolved, or a --field is never found
    #[arg(long)]
    pub yes: bool,
    /// Show how the first records are understood, and store nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub redis: RedisOptions,
}

#[derive(Args)]
pub struct ExportOptions {
    /// Its name ends in .parquet or .csv
    pub file: PathBuf,
    /// The first day [default: the first that is kept]
    #[arg(long, allow_hyphen_values = true)]
    pub from: Option<String>,
    /// The last day [default: that of the newest event]
    #[arg(long, allow_hyphen_values = true)]
    pub to: Option<String>,
    /// Only the users of this segment
    #[arg(long)]
    pub segment: Option<String>,
    /// With `people`, a user's rows include what their guests and aliases did [default: users]
    #[arg(long, value_parser = ["users", "people"])]
    pub who: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "From Redis")]
pub struct RedisOptions {
    /// The keys to read, like sign:{user_id}:%Y%m or login:%Y-%m-%d
    #[arg(long, value_name = "PATTERN")]
    pub keys: Option<String>,
    /// Each bit is one such event on its day
    #[arg(long, requires = "keys", conflicts_with = "flag")]
    pub event: Option<String>,
    /// The key is a bitmap or a set of the users who have this flag
    #[arg(long, requires = "keys")]
    pub flag: Option<String>,
    /// For one key a user: the day of its first bit
    #[arg(long, requires = "event", value_name = "DATE")]
    pub first_day: Option<chrono::NaiveDate>,
    /// A period's first day is bit 1, and not bit 0
    #[arg(long, requires = "event")]
    pub days_from_1: bool,
}

#[derive(Args)]
pub struct Population {
    /// How many people have signed up by now
    #[arg(long, default_value_t = 30_000)]
    pub users: u32,
    /// Days of history
    #[arg(long, default_value_t = 90, value_parser = clap::value_parser!(u32).range(0..=10_000))]
    pub days: u32,
    /// The same seed gives the same events
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

#[derive(Args)]
pub struct SimulateOptions {
    #[command(flatten)]
    pub population: Population,
    /// After the history, go on in real time
    #[arg(long)]
    pub live: bool,
    /// Write to standard output even when kafka.brokers is set
    #[arg(long)]
    pub stdout: bool,
}
