//! Runs a node: starts its background jobs and its HTTP server, and stops them in order.

use std::io::Write;
use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};

use super::{Contact, jobs, load_settings};
use crate::error::{Error, Result};
use crate::http::Server;
use crate::node::Node;
use crate::rollup::Scheduler;
use crate::settings::{Secret, Settings};
use crate::stop::{FAILED, exit_at_once, finish_within};

const FAILURE_CHECK: Duration = Duration::from_millis(200);
/// With the time that requests get to finish, this stays under the minute that the files in `deploy/` allow.
const STOP_TIME: Duration = Duration::from_secs(45);

pub fn bind(settings: &Settings) -> Result<TcpListener> {
    TcpListener::bind(settings.listen)
        .map_err(|error| Error::from(error).about(format!("listening on {}", settings.listen)))
}

/// Returns on SIGTERM or SIGINT, with everything that was read committed, or after a commit has failed.
/// SIGHUP reads `config` again.
pub fn serve(node: Node, listener: TcpListener, config: Option<&Path>) -> Result<()> {
    let node = Arc::new(node);
    Contact::remove(&node.settings.data);
    node.settings.remember(&node.settings.data)?;
    node.settle_rules()?;
    for shard in node.service.shards.local() {
        shard.snapshot().store.dictionary()?;
    }

    let scheduler = Scheduler::new(node.service.clone(), node.settings.clone());
    let secret = Secret::random();
    let url = Contact::url(&node.settings, listener.local_addr()?);
    let server = Server::new(node.clone(), scheduler.gauges.clone(), secret.clone())?;
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_name("http").build()?;
    let [mut terminate, mut interrupt, mut hang_up] = {
        let _inside = runtime.enter();
        [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?, signal(SignalKind::hangup())?]
    };
    let workers = jobs::spawn(&node, scheduler)?;
    Contact::leave(&node.settings.data, &url, &secret)?;
    tracing::info!(url, data = %node.settings.data.display(), version = env!("CARGO_PKG_VERSION"), "serving");
    writeln!(std::io::stdout(), "Tallyfold is at {url}")?;

    let service = node.service.clone();
    let reloaded = server.clone();
    let config = config.map(Path::to_owned);
    let data = node.settings.data.clone();
    runtime.spawn(async move {
        while hang_up.recv().await.is_some() {
            tokio::task::block_in_place(|| reload(&reloaded, config.as_deref(), &data));
        }
    });
    let served = runtime.block_on(server.run(listener, async move {
        let failed = async {
            while service.failure().is_none() {
                tokio::time::sleep(FAILURE_CHECK).await;
            }
        };
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            () = failed => {}
        }
        tracing::info!("stopping");
    }));
    for worker in &workers {
        worker.signal();
    }
    runtime.shutdown_timeout(Duration::from_secs(5));
    let stopped = finish_within(STOP_TIME, move || {
        drop(workers);
        Contact::remove(&node.settings.data);
        node.service.failure().map_or(Ok(()), Err)
    });
    served.and(stopped.unwrap_or_else(|| {
        tracing::error!("gave up waiting for Kafka, the checkpoints or the disk; nothing is lost");
        exit_at_once(FAILED)
    }))
}

fn reload(server: &Server, config: Option<&Path>, data: &Path) {
    let reloaded = load_settings(config, Some(data), None).and_then(|(settings, _)| server.reload(&settings));
    if let Err(error) = reloaded {
        tracing::error!("SIGHUP: the tokens and the certificate stay as they were: {error}");
        return;
    }
    tracing::info!("SIGHUP: reloaded the tokens and the certificate");
    for (name, _) in std::env::vars_os() {
        let name = name.to_string_lossy();
        if name.starts_with("TALLYFOLD_") && name.ends_with("TOKEN") {
            tracing::warn!("{name} is a variable, so only a restart can change it");
        }
    }
}
