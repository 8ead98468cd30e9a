//! What a container may use and what a pod holds of the pool, after defaults.

use crate::{Container, PodSpec, Quantity, ResourceFieldSelector, Resources, keys};

/// The share of the pool that a container holds unless it says otherwise.
pub const DEFAULT_CPU_MILLIS: u64 = 250;
/// A container's memory limit unless it says otherwise.
pub const DEFAULT_MEMORY_BYTES: u64 = 256 << 20;
/// The fuel for each start of a container unless it says otherwise.
pub const DEFAULT_FUEL: u64 = 10_000_000_000_000;
/// What a container may write unless it says otherwise.
pub const DEFAULT_STORAGE_BYTES: u64 = 1 << 30;

/// A container's requests and limits, after defaults.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ContainerLimits {
    /// The share of the pool's CPU that it holds.
    pub cpu_request_millis: u64,
    /// The CPU that it is throttled to, if any.
    pub cpu_limit_millis: Option<u64>,
    /// All of its memories, tables and GC heap. It holds this much of the pool.
    pub memory_bytes: u64,
    /// The fuel for each start; `None` is unlimited.
    pub fuel: Option<u64>,
    /// All that it writes.
    pub storage_bytes: u64,
}

impl Default for ContainerLimits {
    fn default() -> Self {
        Container::default().limits()
    }
}

impl ContainerLimits {
    /// What the container holds of the pool.
    pub fn need(&self) -> Resources {
        Resources::new(self.cpu_request_millis, self.memory_bytes)
    }
}

impl Container {
    /// The requests and limits, after defaults.
    ///
    /// Fuel from the annotation shows here after [`PodSpec::set_default_fuel`].
    pub fn limits(&self) -> ContainerLimits {
        let request = |name| self.resources.requests.get(name).copied();
        let limit = |name| self.resources.limits.get(name).copied();
        let storage_request = request(keys::EPHEMERAL_STORAGE).map_or(0, Quantity::units);
        ContainerLimits {
            cpu_request_millis: (request(keys::CPU).or(limit(keys::CPU)))
                .map_or(DEFAULT_CPU_MILLIS, Quantity::millis),
            cpu_limit_millis: limit(keys::CPU).map(Quantity::millis),
            memory_bytes: (limit(keys::MEMORY).or(request(keys::MEMORY)))
                .map_or(DEFAULT_MEMORY_BYTES, Quantity::units),
            fuel: limit(keys::FUEL).map_or(Some(DEFAULT_FUEL), Quantity::limit),
            storage_bytes: limit(keys::EPHEMERAL_STORAGE)
                .map_or(DEFAULT_STORAGE_BYTES.max(storage_request), Quantity::units),
        }
    }
}

impl PodSpec {
    /// What a pod holds of the pool: the most that its containers need at any one time.
    pub fn need(&self) -> Resources {
        Resources::new(self.peak(|it| it.cpu_request_millis), self.peak(|it| it.memory_bytes))
    }

    /// All that a pod may write, summed over its containers as [`Self::need`] is.
    pub fn storage_bytes(&self) -> u64 {
        self.peak(|it| it.storage_bytes)
    }

    /// Init containers run one at a time, beside the sidecars before them; the rest run together.
    fn peak(&self, amount: fn(ContainerLimits) -> u64) -> u64 {
        let (mut sidecars, mut peak) = (0_u64, 0);
        for init in &self.init_containers {
            let together = sidecars.saturating_add(amount(init.limits()));
            peak = peak.max(together);
            if init.is_sidecar() {
                sidecars = together;
            }
        }
        let amounts = self.containers.iter().map(|container| amount(container.limits()));
        peak.max(amounts.fold(sidecars, u64::saturating_add))
    }

    /// Gives `fuel` to the containers that set none.
    pub fn set_default_fuel(&mut self, fuel: Quantity) {
        for container in self.all_containers_mut() {
            container.resources.limits.entry(keys::FUEL.into()).or_insert(fuel);
        }
    }

    /// The path, within this spec, of the first request or limit that is an explicit zero, such as
    /// `containers[0].resources.limits[memory]`. Admission refuses such a pod.
    pub fn zero_resource(&self) -> Option<String> {
        self.containers_with_paths().find_map(|(path, container)| {
            let lists = [
                ("limits", &container.resources.limits),
                ("requests", &container.resources.requests),
            ];
            lists.into_iter().find_map(|(field, list)| {
                let name = [keys::CPU, keys::MEMORY, keys::FUEL, keys::EPHEMERAL_STORAGE]
                    .into_iter()
                    .find(|name| list.get(*name).is_some_and(|amount| amount.is_zero()))?;
                Some(format!("{path}.resources.{field}[{name}]"))
            })
        })
    }
}

impl ResourceFieldSelector {
    /// The selected amount in units of the divisor, for a variable of `container` in `pod`.
    ///
    /// Without a CPU limit, `limits.cpu` is the request: a guest has one thread.
    pub fn value(&self, pod: &PodSpec, container: &Container) -> u64 {
        let container = pod.container(&self.container_name).unwrap_or(container);
        let limits = container.limits();
        let (list, name) = self.resource.split_once('.').unwrap_or_default();
        let written = match list {
            "requests" => container.resources.requests.get(name),
            _ => container.resources.limits.get(name),
        };
        let amount = written.copied().unwrap_or(match name {
            keys::CPU => Quantity::from_millis(limits.cpu_request_millis),
            keys::MEMORY => Quantity::from_units(limits.memory_bytes),
            keys::EPHEMERAL_STORAGE => Quantity::from_units(limits.storage_bytes),
            _ => Quantity::default(),
        });
        amount.div_ceil(self.divisor.filter(|it| !it.is_zero()).unwrap_or(Quantity::from_units(1)))
    }
}
