//! Jobs to run, with what they must print.

use anyhow::{Result, ensure};
use runner_engine::manifest::{self, Object};
use runner_engine::{JobEvent, Stream, Update};
use serde_json::{Value, json};

use crate::process::check_output;

/// The same jobs can go through any interface.
pub struct Workload {
    pub jobs: Vec<Value>,
    /// What all the successful pods print, in order.
    pub stdout: String,
    /// Whether the jobs complete, or else fail.
    pub completes: bool,
}

impl Workload {
    /// One Indexed job with default resources, named after its size.
    pub fn indexed(image: &str, args: &[&str], pods: u32, line: impl Fn(u32) -> String) -> Self {
        let mut job = job(&format!("{image}-{pods}"), image, args);
        job["spec"]["completionMode"] = json!("Indexed");
        job["spec"]["completions"] = json!(pods);
        Self { jobs: vec![job], stdout: (0..pods).map(line).collect(), completes: true }
    }

    /// One job of one pod.
    pub fn single(image: &str, args: &[&str], stdout: &str) -> Self {
        Self { jobs: vec![job(image, image, args)], stdout: stdout.to_owned(), completes: true }
    }

    pub fn hello(image: &str, pods: u32) -> Self {
        Self::indexed(image, &[], pods, hello_line)
    }

    /// That many jobs of one pod.
    pub fn many_jobs(count: u32) -> Self {
        let jobs = (0..count)
            .map(|number| job(&format!("job-{number}-of-{count}"), "hello", &[]))
            .collect();
        Self { jobs, stdout: hello_line(0).repeat(count as usize), completes: true }
    }

    pub fn named(mut self, name: &str) -> Self {
        self.jobs[0]["metadata"]["name"] = json!(name);
        self
    }

    pub fn with_limits(mut self, limits: Value) -> Self {
        self.pod()["containers"][0]["resources"]["limits"] = limits;
        self
    }

    /// The first job's pod spec.
    pub fn pod(&mut self) -> &mut Value {
        &mut self.jobs[0]["spec"]["template"]["spec"]
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.jobs.iter().filter_map(|job| job["metadata"]["name"].as_str())
    }

    /// All the jobs as one YAML file.
    pub fn manifest(&self) -> String {
        self.jobs.iter().map(|job| format!("---\n{job}\n")).collect()
    }

    pub fn objects(&self) -> Result<Vec<Object>> {
        Ok(manifest::parse("workload", self.manifest().as_bytes())?.into_objects())
    }

    pub fn check(&self, outcome: &Outcome) -> Result<()> {
        let expected = vec![self.completes; self.jobs.len()];
        ensure!(outcome.completed == expected, "which jobs completed: {:?}", outcome.completed);
        check_output(str::from_utf8(outcome.stdout.as_deref().unwrap_or_default())?, &self.stdout)
    }
}

/// What a follower of jobs has seen.
#[derive(Default)]
pub struct Outcome {
    pub stdout_bytes: u64,
    stdout: Option<Vec<u8>>,
    /// For each job that has finished, whether it completed.
    completed: Vec<bool>,
}

impl Outcome {
    pub fn keeping_output() -> Self {
        Self { stdout: Some(Vec::new()), ..Self::default() }
    }

    pub fn record(&mut self, updates: Vec<Update>) -> Result<()> {
        for event in updates.into_iter().flat_map(|update| update.events) {
            match event {
                JobEvent::Output(output) if output.stream == Stream::Stdout => {
                    self.stdout_bytes += output.bytes.len() as u64;
                    if let Some(stdout) = &mut self.stdout {
                        stdout.extend_from_slice(&output.bytes);
                    }
                }
                JobEvent::Finished(job, _) => {
                    self.completed.push(job.status.completion_time.is_some())
                }
                JobEvent::Progress(progress) => {
                    ensure!(!progress.suspended, "the job was suspended")
                }
                _ => {}
            }
        }
        Ok(())
    }
}

pub fn hello_line(index: u32) -> String {
    format!("hello from pod {index}\n")
}

fn job(name: &str, image: &str, args: &[&str]) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": image, "args": args}]});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"template": {"spec": pod}}})
}
