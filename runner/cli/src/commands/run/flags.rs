//! A Job made from flags, and the way back from its fields to those flags.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::{ValueEnum, ValueHint};
use runner_manifest::{
    CompletionMode, Container, EnvVar, HostPathVolume, Job, ObjectMeta, PodSpec, Problem, Quantity,
    RestartPolicy, Volume, VolumeMount, keys,
};

use crate::commands::values::{count, parse_duration, parse_host_and_guest, parse_variable};
use crate::daemon::{parse_cpu, parse_quantity};

const INPUT: &str = "$(JOB_INPUT)";

#[derive(clap::Args)]
#[group(id = "job-flags")]
pub struct JobFlags {
    /// The module: a .wasm or .wat file, a name in the image store, or an OCI reference
    #[arg(long, value_hint = ValueHint::FilePath)]
    image: Option<String>,
    /// Take the arguments as the whole argv, and not as what follows the program's name
    #[arg(long, requires = "arguments")]
    command: bool,
    /// Set a variable; may be repeated
    #[arg(long, short, value_name = "NAME=VALUE", value_parser = parse_variable)]
    env: Vec<(String, String)>,
    /// Show a folder or file to the pods, with `:ro` read-only; may be repeated
    #[arg(long, value_name = "HOST:GUEST[:ro]", value_parser = parse_mount)]
    mount: Vec<Mount>,
    /// How many pods run at once, and without --completions how many in all
    #[arg(long, value_name = "N", value_parser = count(), help_heading = "Pods")]
    replicas: Option<u32>,
    /// How many pods must succeed; each finds its number in JOB_COMPLETION_INDEX
    #[arg(long, value_name = "N", value_parser = count(), conflicts_with = "each", help_heading = "Pods")]
    completions: Option<u32>,
    /// After a failure, start a new pod (Never) or restart the same one (OnFailure)
    #[arg(
        long,
        value_name = "POLICY",
        ignore_case = true,
        default_value = "Never",
        help_heading = "Pods"
    )]
    restart: Restart,
    /// How many failures are tried again [default: 0, or 6 with --restart=OnFailure]
    #[arg(long, value_name = "N", value_parser = count(), help_heading = "Pods")]
    retries: Option<u32>,
    /// One pod for each file that matches, which stands for {} in the arguments; quote the glob
    #[arg(long, value_name = "GLOB", help_heading = "One pod for each file")]
    each: Option<String>,
    /// Give each pod its file as stdin
    #[arg(long, help_heading = "One pod for each file")]
    stdin: bool,
    /// Move what a successful pod leaves in /out to this folder
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = "One pod for each file")]
    output: Option<String>,
    /// The CPU that a pod holds and is throttled to, such as 500m [default: holds 250m, unthrottled]
    #[arg(long, value_parser = parse_cpu, help_heading = "Limits for each pod")]
    cpu: Option<Quantity>,
    /// Memory [default: 256Mi]
    #[arg(long, value_parser = parse_quantity, help_heading = "Limits for each pod")]
    memory: Option<Quantity>,
    /// Fuel, about one for each instruction, or `unlimited` [default: 10T]
    #[arg(long, value_parser = parse_quantity, help_heading = "Limits for each pod")]
    fuel: Option<Quantity>,
    /// Logs and files written [default: 1Gi]
    #[arg(long, value_parser = parse_quantity, help_heading = "Limits for each pod")]
    storage: Option<Quantity>,
    /// Time, in whole seconds, such as 30s or 5m [default: none]
    #[arg(long, value_parser = parse_deadline, help_heading = "Limits for each pod")]
    timeout: Option<u64>,
    /// The module's arguments. $(NAME) stands for a variable of the pod
    #[arg(last = true, value_name = "ARG")]
    arguments: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
#[value(rename_all = "PascalCase")]
enum Restart {
    Never,
    OnFailure,
}

#[derive(Clone)]
struct Mount {
    host: String,
    guest: String,
    is_read_only: bool,
}

impl JobFlags {
    pub fn has_image(&self) -> bool {
        self.image.is_some()
    }

    /// Refuses flags that are missing, or that cannot mean what they say.
    pub fn check(&self) -> anyhow::Result<()> {
        ensure!(self.has_image(), "which module? Add --image=FILE.wasm, or the name of an image");
        ensure!(
            !self.stdin || self.each.is_some(),
            "--stdin needs --each, as pods never read this command's own stdin; to give a pod one \
             file, write `--each FILE --stdin`"
        );
        if let Some(word @ ("json" | "yaml" | "name" | "csv")) = self.output.as_deref() {
            bail!("--output names a folder here: use `-o {word}`, or `./{word}` for a folder");
        }
        let flag = self.completions_flag();
        ensure!(self.completions() != Some(0), "{flag}=0 would run no pod; give at least 1");
        Ok(())
    }

    /// The mounts that are missing and will be made. Refuses those that are meant to exist.
    pub fn folders_to_make(&self) -> anyhow::Result<Vec<&str>> {
        let mut folders = Vec::new();
        for Mount { host, is_read_only, .. } in &self.mount {
            if !matches!(Path::new(host).try_exists(), Ok(false)) {
                continue;
            }
            ensure!(!is_read_only, "--mount: {host:?} does not exist");
            ensure!(
                host.ends_with('/') || Path::new(host).extension().is_none(),
                "--mount: {host:?} does not exist; make the file first, or write `{host}/` for a \
                 new folder"
            );
            folders.push(host.as_str());
        }
        Ok(folders)
    }

    fn completions(&self) -> Option<u32> {
        self.completions.or(self.replicas).filter(|_| self.each.is_none())
    }

    fn completions_flag(&self) -> &'static str {
        if self.completions.is_some() { "--completions" } else { "--replicas" }
    }

    pub fn job(&self, name: &str) -> Job {
        let mut job = Job { metadata: ObjectMeta::named(name), ..Job::default() };
        let stdin = self.stdin.then(|| INPUT.to_owned());
        for (key, value) in
            [(keys::EACH, &self.each), (keys::STDIN, &stdin), (keys::OUTPUT, &self.output)]
        {
            job.metadata.annotations.extend(value.clone().map(|value| (key.to_owned(), value)));
        }
        let spec = &mut job.spec;
        spec.completions = self.completions();
        // Kubernetes' cap is on a written `parallelism`. Left out, it follows `completions` anyway.
        spec.parallelism = self.replicas.filter(|replicas| {
            *replicas <= runner_manifest::INDEXED_COUNT_MAX || Some(*replicas) != spec.completions
        });
        spec.completion_mode = (spec.completions > Some(1)).then_some(CompletionMode::Indexed);
        spec.backoff_limit = self.retries.or((self.restart == Restart::Never).then_some(0));
        spec.template.spec = PodSpec {
            restart_policy: Some(match self.restart {
                Restart::Never => RestartPolicy::Never,
                Restart::OnFailure => RestartPolicy::OnFailure,
            }),
            active_deadline_seconds: self.timeout,
            volumes: self.mount.iter().enumerate().map(Mount::volume).collect(),
            containers: vec![self.container()],
            ..PodSpec::default()
        };
        job
    }

    fn container(&self) -> Container {
        let with_input = |word: &String| {
            if self.each.is_some() { word.replace("{}", INPUT) } else { word.clone() }
        };
        let words = self.arguments.iter().map(with_input).collect();
        let (command, args) = if self.command { (words, Vec::new()) } else { (Vec::new(), words) };
        let mut container = Container {
            name: "main".to_owned(),
            image: self.image.clone().unwrap_or_default(),
            command,
            args,
            env: self.env.iter().map(|(name, value)| EnvVar::new(name, value)).collect(),
            volume_mounts: self.mount.iter().enumerate().map(Mount::volume_mount).collect(),
            ..Container::default()
        };
        let limits = [
            (keys::CPU, self.cpu),
            (keys::MEMORY, self.memory),
            (keys::FUEL, self.fuel),
            (keys::EPHEMERAL_STORAGE, self.storage),
        ];
        container.resources.limits =
            limits.into_iter().filter_map(|(key, it)| Some((key.to_owned(), it?))).collect();
        container
    }

    /// The paths that the user typed, and so has granted.
    pub fn typed_paths(&self) -> Vec<PathBuf> {
        let hosts =
            self.mount.iter().map(|mount| &mount.host).chain(&self.output).map(PathBuf::from);
        let module = match self.image.as_deref().map(str::parse) {
            Some(Ok(runner_images::ImageName::Path(path))) => Some(path),
            _ => None,
        };
        hosts.chain(module).chain(self.each.as_deref().map(fixed_part)).collect()
    }

    /// The problem as a line that names the flag, since the user has written no field.
    pub fn explain(&self, problem: &Problem) -> String {
        let path = problem.path.as_str();
        let fields = [
            ("metadata.name", "NAME"),
            ("metadata.namespace", "--namespace"),
            (keys::EACH, "--each"),
            (keys::STDIN, "--stdin"),
            (keys::OUTPUT, "--output"),
            (keys::FUEL, "--fuel"),
            (keys::EPHEMERAL_STORAGE, "--storage"),
            (keys::CPU, "--cpu"),
            (keys::MEMORY, "--memory"),
            (".image", "--image"),
            (".env", "--env"),
            (".volume", "--mount"),
            (".args", "ARG"),
            (".command", "ARG"),
            (".parallelism", "--replicas"),
            (".completion", self.completions_flag()),
            (".restartPolicy", "--restart"),
            (".backoffLimit", "--retries"),
            (".activeDeadlineSeconds", "--timeout"),
        ];
        let Some((_, flag)) = fields.into_iter().find(|(field, _)| path.contains(field)) else {
            return Problem { path: String::new(), ..problem.clone() }.to_string();
        };
        let message = problem.message.replace(path, flag);
        Problem { path: flag.to_owned(), message, hint: problem.hint.clone() }.to_string()
    }
}

impl Mount {
    fn volume((position, mount): (usize, &Self)) -> Volume {
        let host_path = Some(HostPathVolume { path: mount.host.clone(), r#type: None });
        Volume { name: format!("mount-{position}"), host_path, ..Volume::default() }
    }

    fn volume_mount((position, mount): (usize, &Self)) -> VolumeMount {
        VolumeMount {
            name: format!("mount-{position}"),
            mount_path: mount.guest.clone(),
            read_only: mount.is_read_only,
            ..VolumeMount::default()
        }
    }
}

/// The folders of a glob before its first wildcard.
fn fixed_part(glob: &str) -> PathBuf {
    let is_fixed =
        |part: &Component| !part.as_os_str().to_string_lossy().contains(['*', '?', '[', '{']);
    Path::new(".").join(Path::new(glob).components().take_while(is_fixed).collect::<PathBuf>())
}

fn parse_mount(text: &str) -> anyhow::Result<Mount> {
    let paths = text.strip_suffix(":ro").or(text.strip_suffix(":rw")).unwrap_or(text);
    let (mut host, guest) = parse_host_and_guest(paths)?;
    // Kubernetes allows no `..` in a hostPath.
    if Path::new(&host).components().any(|part| part == Component::ParentDir) {
        let resolved = std::fs::canonicalize(&host)?;
        resolved.to_str().context("the path is not UTF-8")?.clone_into(&mut host);
    }
    Ok(Mount { host, guest, is_read_only: text.ends_with(":ro") })
}

fn parse_deadline(text: &str) -> anyhow::Result<u64> {
    let time = parse_duration(text)?;
    ensure!(
        time.as_secs() > 0 && time.subsec_nanos() == 0,
        "deadlines are whole seconds; for less, limit --fuel"
    );
    Ok(time.as_secs())
}
