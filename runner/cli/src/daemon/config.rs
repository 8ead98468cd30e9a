//! The operator's settings: `config.yaml`, and the variables that override it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use runner_engine::{Caps, DiskLimits};
use runner_manifest::{InvalidQuantity, Quantity, Resources};
use runner_server::client::PoolWish;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

pub const CPU_VARIABLE: &str = "RUNNER_CPU";
pub const MEMORY_VARIABLE: &str = "RUNNER_MEMORY";
const IDLE_TIMEOUT_DEFAULT: Duration = Duration::from_secs(5 * 60);
/// With less, a daemon could leave before the client that started it has called.
const IDLE_TIMEOUT_MIN: Duration = Duration::from_millis(100);
/// Less holds not even one page of a module.
const POOL_MEMORY_BYTES_MIN: u64 = 64 << 10;

/// What `config.yaml` holds.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Config {
    cpu: Option<Quantity>,
    memory: Option<Quantity>,
    pub caps: Caps,
    pub disk: DiskLimits,
    pub require_walls: bool,
    pub allowed_paths: Vec<PathBuf>,
    #[serde(deserialize_with = "duration")]
    idle_timeout: Option<Duration>,
}

impl Config {
    /// Reads the file, which need not exist.
    pub fn read(path: &Path) -> Result<Self> {
        let config = match std::fs::read_to_string(path) {
            Ok(text) => Self::parse(&text),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(error.into()),
        };
        config.with_context(|| format!("cannot use {}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let config = serde_saphyr::from_str::<Option<Self>>(text)
            .map_err(|error| anyhow!("{}", error.without_snippet()))?;
        let config = config.unwrap_or_default();
        config.cpu.map(check_cpu).transpose().context("cpu")?;
        config.memory.map(check_memory).transpose().context("memory")?;
        let percent = config.disk.job_logs_percent;
        ensure!(
            (1..=100).contains(&percent),
            "disk.jobLogsPercent: {percent} is not from 1 to 100"
        );
        ensure!(
            config.idle_timeout() >= IDLE_TIMEOUT_MIN,
            "idleTimeout: the least is {IDLE_TIMEOUT_MIN:?}"
        );
        for path in &config.allowed_paths {
            ensure!(path.is_absolute(), "allowedPaths: {} is not an absolute path", path.display());
        }
        Ok(config)
    }

    pub fn pool(&self) -> PoolSize {
        PoolSize { cpu: self.cpu, memory: self.memory }
    }

    pub fn idle_timeout(&self) -> Duration {
        self.idle_timeout.unwrap_or(IDLE_TIMEOUT_DEFAULT)
    }
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let text = String::deserialize(deserializer)?;
    let invalid = |_| D::Error::custom(format!("{text:?} is not a time such as 30s or 5m"));
    humantime::parse_duration(&text).map(Some).map_err(invalid)
}

/// A wish for the size of the pool, in either resource or both.
#[derive(Clone, Copy, Debug)]
pub struct PoolSize {
    pub cpu: Option<Quantity>,
    pub memory: Option<Quantity>,
}

impl PoolSize {
    pub fn from_env() -> Result<Self> {
        Ok(Self {
            cpu: variable(CPU_VARIABLE, |text| check_cpu(parse_cpu(text)?))?,
            memory: variable(MEMORY_VARIABLE, |text| check_memory(parse_quantity(text)?))?,
        })
    }

    pub fn wish(self) -> PoolWish {
        PoolWish {
            cpu_millis: self.cpu.map(Quantity::millis),
            memory_bytes: self.memory.map(Quantity::units),
        }
    }

    /// `pool`, with what this wish names in place of its own.
    pub fn over(self, pool: Resources) -> Resources {
        Resources::new(
            self.cpu.map_or(pool.cpu_millis, Quantity::millis),
            self.memory.map_or(pool.memory_bytes, Quantity::units),
        )
    }
}

fn variable(name: &'static str, parse: fn(&str) -> Result<Quantity>) -> Result<Option<Quantity>> {
    let Some(value) = std::env::var_os(name).filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    parse(&value.to_string_lossy()).map(Some).context(name)
}

/// A quantity as a user typed it, with advice if it is none.
pub fn parse_quantity(text: &str) -> Result<Quantity> {
    Ok(text.parse()?)
}

/// The same for a number of CPUs.
pub fn parse_cpu(text: &str) -> Result<Quantity> {
    text.parse().map_err(|_| anyhow!("{text:?} is not a quantity: {}", InvalidQuantity::CPU_HINT))
}

pub fn check_cpu(cpu: Quantity) -> Result<Quantity> {
    ensure!(
        cpu.limit().is_some() && cpu.millis() > 0,
        "a pool of {cpu} CPUs is of no use; give a number such as 2 or 500m"
    );
    Ok(cpu)
}

pub fn check_memory(memory: Quantity) -> Result<Quantity> {
    ensure!(
        memory.limit().is_some_and(|bytes| bytes >= POOL_MEMORY_BYTES_MIN),
        "a pool of {memory} bytes is of no use; give a size such as 512Mi or 4Gi"
    );
    Ok(memory)
}
