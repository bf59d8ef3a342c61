//! Keeps the projects of a vendor's stream from being added up.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::Service;
use crate::error::{Result, invalid};
use crate::event::{Batch, Project};

/// Another node may have read a project meanwhile.
const READ_AGAIN: Duration = Duration::from_secs(10);

/// Those of the store, and those that are on their way into it.
#[derive(Default)]
pub struct KnownProjects {
    projects: BTreeSet<Project>,
    read_at: Option<Instant>,
}

impl Service {
    /// Refuses a batch that would bring a second project into the store while none is chosen.
    pub fn admit_projects(&self, batch: &Batch) -> Result<()> {
        if batch.projects.is_empty() || batch.has_chosen_project {
            return Ok(());
        }
        let mut known = self.projects.lock();
        if known.read_at.is_none_or(|time| time.elapsed() > READ_AGAIN) {
            match self.context() {
                Ok(context) => known.projects = context.metadata.projects,
                Err(error) if known.read_at.is_none() => return Err(error),
                Err(_) => {}
            }
            known.read_at = Some(Instant::now());
        }
        let all = &known.projects | &batch.projects;
        for project in &batch.projects {
            if let Some(other) = all.iter().find(|other| other.path == project.path && other.name != project.name) {
                return Err(invalid(format!(
                    "`{}` names two projects, {:?} and {:?}, which must not be added up; choose one with \
                     input.project (or import --project)",
                    project.path, other.name, project.name
                )));
            }
        }
        known.projects = all;
        Ok(())
    }
}
