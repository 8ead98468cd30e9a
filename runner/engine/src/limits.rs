//! The operator's bounds on what jobs may take.

use runner_manifest::{Job, Problem, Quantity, keys};
use runner_store::Space;
use serde::{Deserialize, Serialize};

const DISK_FLOOR_DEFAULT_MAX: u64 = 1 << 30;

/// The most that a container may ask for. A manifest that asks for more is a `LIMIT_ERROR`, and
/// one that does not ask gets the cap where that is below the usual default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields, default)]
pub struct Caps {
    /// CPU. With a cap, every container is throttled.
    pub cpu: Option<Quantity>,
    /// Memory.
    pub memory: Option<Quantity>,
    /// Fuel for each start.
    pub fuel: Option<Quantity>,
    /// All that it writes.
    pub ephemeral_storage: Option<Quantity>,
}

/// How much of the store's disk, or of its bound in memory, jobs may fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct DiskLimits {
    /// No pod starts while less than this is free. Default: 5% of the disk, at most 1Gi.
    pub floor: Option<Quantity>,
    /// A job is suspended once its logs take this share of the disk. Default: 25.
    pub job_logs_percent: u8,
}

impl Default for DiskLimits {
    fn default() -> Self {
        DiskLimits { floor: None, job_logs_percent: 25 }
    }
}

impl DiskLimits {
    pub(crate) fn floor_bytes(&self, space: Space) -> u64 {
        self.floor.map_or((space.capacity_bytes / 20).min(DISK_FLOOR_DEFAULT_MAX), Quantity::units)
    }

    pub(crate) fn job_logs_bytes(&self, space: Space) -> u64 {
        space.capacity_bytes / 100 * u64::from(self.job_logs_percent)
    }
}

impl Caps {
    /// Lowers the job's defaults to the caps, and lists what it asks for above them.
    pub(crate) fn impose(&self, job: &mut Job) -> Vec<Problem> {
        let mut problems = Vec::new();
        let effective = job.pod_spec().into_owned();
        let containers = job.spec.template.spec.all_containers_mut();
        for ((path, asked), container) in effective.containers_with_paths().zip(containers) {
            let limits = asked.limits();
            let unlimited = |amount: Option<Quantity>| amount.unwrap_or(Quantity::UNLIMITED);
            let resources = [
                (
                    keys::CPU,
                    self.cpu,
                    unlimited(limits.cpu_limit_millis.map(Quantity::from_millis)),
                ),
                (keys::MEMORY, self.memory, Quantity::from_bytes(limits.memory_bytes)),
                (keys::FUEL, self.fuel, unlimited(limits.fuel.map(Quantity::from_units))),
                (
                    keys::EPHEMERAL_STORAGE,
                    self.ephemeral_storage,
                    Quantity::from_bytes(limits.storage_bytes),
                ),
            ];
            for (resource, cap, amount) in resources {
                let Some(cap) = cap.filter(|cap| amount > *cap) else { continue };
                let lists =
                    [("limits", &asked.resources.limits), ("requests", &asked.resources.requests)];
                let mut written =
                    lists.into_iter().filter_map(|(list, it)| Some((list, it.get(resource)?)));
                if let Some((list, written)) = written.find(|(_, written)| **written > cap) {
                    problems.push(Problem::new(
                        format!("spec.template.spec.{path}.resources.{list}[{resource}]"),
                        format!("LIMIT_ERROR: {resource} is {written}, and this runner allows at most {cap}"),
                    ));
                    continue;
                }
                if resource == keys::CPU {
                    // A limit alone would also become the request.
                    let request = Quantity::from_millis(limits.cpu_request_millis).min(cap);
                    container.resources.requests.insert(resource.into(), request);
                }
                container.resources.limits.insert(resource.into(), cap);
            }
        }
        problems
    }
}
