//! `runner image`

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::{Subcommand, ValueHint};
use runner_engine::{Image, ImageOptions};
use runner_images::ImageName;
use runner_manifest::printable;
use runner_sandbox::{CompileOptions, MemoryLayout, WASM_BYTES_MAX};
use runner_server::client::ImageDetail;

use super::values::{parse_host_and_guest, parse_variable};
use crate::daemon::Daemon;
use crate::error::{Error, Result};
use crate::output::Notation;
use crate::pull::{self, PullBar};
use crate::terminal::{Sheet, Sink, Table, say, units};

const DIGEST_DIGITS_SHOWN: usize = 12;

const EXAMPLES: &str = "\
Examples:
  runner image add perl perl.wasm       Now `image: perl` finds it
  runner image add py python.wasm --data lib:/usr/lib/python --env PYTHONHOME=/usr
  runner image pull ghcr.io/team/tool:1.0
  runner image compile tool.wasm --target aarch64-unknown-linux-gnu -o tool.artifact";

/// Keep modules under names, pull them from registries, or compile them for a device
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, alias = "images")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Store a module under a name
    Add(Add),
    /// List the stored images
    #[command(alias = "ls")]
    List {
        /// Print this and not a table
        #[arg(short = 'o', long = "output")]
        format: Option<Notation>,
    },
    /// Fetch an image from an OCI registry, with the credentials of `docker login`
    Pull {
        /// Such as ghcr.io/team/tool:1.0
        reference: String,
    },
    /// Forget images; jobs that exist keep their module
    #[command(alias = "rm")]
    Remove {
        /// Their names
        #[arg(value_name = "NAME", required = true)]
        names: Vec<String>,
    },
    /// Show an image, and what its module declares
    Inspect {
        /// Its name
        name: String,
        /// Print this and not a description
        #[arg(short = 'o', long = "output")]
        format: Option<Notation>,
    },
    /// Compile a module ahead of time, for a device that embeds the runner without a compiler
    ///
    /// The artifact is native code. Only the library's `add_trusted_artifact` loads it, never a
    /// manifest.
    Compile(Compile),
}

#[derive(clap::Args)]
struct Add {
    /// The name for `image:` in a manifest
    name: String,
    /// A .wasm or .wat file
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// A default variable for its containers; may be repeated
    #[arg(long, short, value_name = "NAME=VALUE", value_parser = parse_variable)]
    env: Vec<(String, String)>,
    /// Copy a folder into the image, which its containers see read-only; may be repeated
    #[arg(long, value_name = "HOST:GUEST", value_parser = parse_host_and_guest)]
    data: Vec<(String, String)>,
}

#[derive(clap::Args)]
struct Compile {
    /// A .wasm or .wat file, or the name of a stored image
    #[arg(value_hint = ValueHint::FilePath)]
    image: String,
    /// The device, such as aarch64-unknown-linux-gnu; a 32-bit one gets Pulley bytecode [default: this machine]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// Where to write it [default: NAME.artifact]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Leave out bounds checks, which needs a 48-bit address space on the device
    #[arg(long)]
    wide: bool,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        match self.command {
            Command::Add(add) => add.run().await,
            Command::List { format } => list(format).await,
            Command::Pull { reference } => pull(&reference).await,
            Command::Remove { names } => remove(&names).await,
            Command::Inspect { name, format } => inspect(&name, format).await,
            Command::Compile(compile) => compile.run().await,
        }
    }
}

impl Add {
    async fn run(self) -> Result<()> {
        let module = read_module(&self.file).map_err(Error::Refused)?;
        let resolve = |path: &Path| {
            fs::canonicalize(path).with_context(|| format!("cannot read {}", path.display()))
        };
        let data = self.data.into_iter().map(|(host, guest)| Ok((resolve(host.as_ref())?, guest)));
        let options = ImageOptions {
            env: self.env.into_iter().collect(),
            data: data.collect::<anyhow::Result<_>>().context("--data").map_err(Error::Refused)?,
            source: resolve(&self.file).unwrap_or(self.file).display().to_string(),
        };
        confirm(
            &Daemon::locate()?.client.add_image(&self.name, module.into(), &options).await?,
            "added",
        )
    }
}

async fn list(format: Option<Notation>) -> Result<()> {
    let (images, mut out) = (Daemon::locate()?.client.images().await?, Sink::stdout()?);
    let row = |it: &Image| {
        [it.name.clone(), short_digest(it), size(it), units::age(it.added), it.source.clone()]
    };
    match format {
        Some(notation) => notation.write(&mut out, &images)?,
        None if images.is_empty() => {
            say("No images found; `runner image add NAME FILE` stores one.")
        }
        None => Table::new(["NAME", "DIGEST", "SIZE", "AGE", "SOURCE"])
            .write(&mut out, images.iter().map(row))?,
    }
    Ok(out.finish()?)
}

async fn pull(reference: &str) -> Result<()> {
    let credentials = match reference.parse() {
        Ok(ImageName::Registry(reference)) => pull::credentials(&reference),
        _ => None,
    };
    let (client, mut bar) = (Daemon::locate()?.client, PullBar::default());
    let image = client
        .pull_image(reference, credentials, move |progress| bar.show(reference, progress))
        .await?;
    confirm(&image, "pulled")
}

async fn remove(names: &[String]) -> Result<()> {
    let client = Daemon::locate()?.client;
    for name in names {
        client.remove_image(name).await?;
        writeln!(io::stdout(), "image {} removed", printable(name))?;
    }
    Ok(())
}

async fn inspect(name: &str, format: Option<Notation>) -> Result<()> {
    let (detail, mut out) = (Daemon::locate()?.client.inspect_image(name).await?, Sink::stdout()?);
    match format {
        Some(notation) => notation.write(&mut out, &detail)?,
        None => describe(&detail).write(&mut out)?,
    }
    Ok(out.finish()?)
}

fn describe(ImageDetail { image, module, file }: &ImageDetail) -> Sheet {
    let mut sheet = Sheet::default();
    sheet.field("Name", &image.name);
    sheet.field("Digest", image.digest);
    sheet.field("Source", &image.source);
    sheet.field("Added", format!("{:.0}", image.added));
    sheet.field("File", file.display());
    sheet.field("Kind", format!("{:?}", module.kind));
    sheet.field("Size", units::bytes(image.size_bytes));
    sheet.field("Least memory", units::bytes(module.declared_memory_bytes));
    sheet.list(
        "Host functions",
        module.host_imports.iter().map(|it| format!("{}.{}", it.set, it.name)),
    );
    sheet.list("Environment", image.env.iter().map(|(name, value)| format!("{name}={value}")));
    sheet.list(
        "Data",
        image.data.iter().map(|it| format!("{} ({})", it.guest_path, units::bytes(it.size_bytes))),
    );
    sheet
}

impl Compile {
    async fn run(self) -> Result<()> {
        let name: ImageName = self.image.parse().map_err(Error::refused)?;
        let file = match &name {
            ImageName::Path(path) => path.clone(),
            _ => Daemon::locate()?.client.inspect_image(&self.image).await?.file,
        };
        let module = read_module(&file).map_err(Error::Refused)?;
        let layout = if self.wide { MemoryLayout::Wide } else { MemoryLayout::Compact };
        let options = CompileOptions { layout, target: self.target, parallel: true };
        let artifact = runner_sandbox::compile(&module, &options).map_err(Error::refused)?;
        let output =
            self.output.unwrap_or_else(|| Path::new(name.program()).with_extension("artifact"));
        let written = fs::write(&output, &artifact)
            .with_context(|| format!("cannot write {}", output.display()));
        written.map_err(Error::Refused)?;
        let (size, target) = (
            units::bytes(artifact.len() as u64),
            options.target.as_deref().unwrap_or("this machine"),
        );
        Ok(writeln!(
            io::stdout(),
            "{} ({size}) is compiled for {target}",
            printable(&output.to_string_lossy())
        )?)
    }
}

fn read_module(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut module = Vec::new();
    let read = File::open(path)
        .and_then(|file| file.take(WASM_BYTES_MAX as u64 + 1).read_to_end(&mut module));
    let size = read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        size <= WASM_BYTES_MAX,
        "{} is larger than {}",
        path.display(),
        units::bytes(WASM_BYTES_MAX as u64)
    );
    Ok(module)
}

fn confirm(image: &Image, deed: &str) -> Result<()> {
    Ok(writeln!(
        io::stdout(),
        "image {} {deed} ({}, {})",
        printable(&image.name),
        short_digest(image),
        size(image)
    )?)
}

fn short_digest(image: &Image) -> String {
    format!("{:.1$}", image.digest.hex(), DIGEST_DIGITS_SHOWN)
}

fn size(image: &Image) -> String {
    units::bytes(image.size_bytes + image.data.iter().map(|folder| folder.size_bytes).sum::<u64>())
}
