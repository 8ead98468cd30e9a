//! The three ways to name an image.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;

use runner_manifest::Digest;

use crate::ImageError;

const NAME_BYTES_MAX: usize = 4096;
const TAG_BYTES_MAX: usize = 128;
const LATEST: &str = "latest";

/// What an `image:` field names.
///
/// | Text | Meaning |
/// |---|---|
/// | `pi.wasm`, `a/b.wat`, `./tool` | a file |
/// | `perl`, `perl:5.42`, `team/tool` | a name in the store; never pulled |
/// | `ghcr.io/team/tool:1`, `localhost:5000/tool@sha256:…` | a reference, since it starts with a host |
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ImageName {
    /// A module file, relative to the manifest unless absolute.
    Path(PathBuf),
    /// A name in the image store, without a trailing `:latest`.
    Stored(String),
    /// An image in a registry.
    Registry(Reference),
}

impl ImageName {
    /// The name without folders, registry, tag or digest: the default `argv[0]`.
    pub fn program(&self) -> &str {
        let whole = match self {
            Self::Path(path) => path.to_str().unwrap_or_default(),
            Self::Stored(name) => split_tag(name).0,
            Self::Registry(reference) => &reference.repository,
        };
        whole.rsplit('/').next().unwrap_or(whole)
    }
}

impl FromStr for ImageName {
    type Err = ImageError;

    fn from_str(text: &str) -> Result<Self, ImageError> {
        parse(text).map_err(|reason| ImageError::InvalidName {
            name: text.chars().take(200).collect(),
            reason,
        })
    }
}

impl fmt::Display for ImageName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Stored(name) => name.fmt(f),
            Self::Registry(reference) => reference.fmt(f),
        }
    }
}

/// An image in an OCI registry: `HOST[:PORT]/REPOSITORY[:TAG][@DIGEST]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    registry: String,
    repository: String,
    version: Version,
}

/// A digest decides alone, so a tag beside one is dropped.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Version {
    Tag(String),
    Digest(Digest),
}

impl Reference {
    /// The registry's host, with its port if it has one.
    pub fn registry(&self) -> &str {
        &self.registry
    }

    /// Whether the registry is on this machine. Only then is it spoken to without TLS.
    pub fn is_loopback(&self) -> bool {
        let host = self.registry.split(':').next().unwrap_or_default();
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }
}

impl FromStr for Reference {
    type Err = ImageError;

    fn from_str(text: &str) -> Result<Self, ImageError> {
        match text.parse()? {
            ImageName::Registry(reference) => Ok(reference),
            _ => Err(ImageError::InvalidName {
                name: text.to_owned(),
                reason: "a reference starts with its registry, as in ghcr.io/team/tool:1.0",
            }),
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.registry, self.repository)?;
        match &self.version {
            Version::Tag(tag) => write!(f, ":{tag}"),
            Version::Digest(digest) => write!(f, "@{digest}"),
        }
    }
}

fn parse(text: &str) -> Result<ImageName, &'static str> {
    if text.is_empty() || text.len() > NAME_BYTES_MAX {
        return Err("it must have 1 to 4096 bytes");
    }
    if text.starts_with(['.', '/'])
        || [".wasm", ".wat", ".cwasm"].iter().any(|end| text.ends_with(end))
    {
        return Ok(ImageName::Path(text.into()));
    }
    let (tagged, digest) =
        text.split_once('@').map_or((text, None), |(name, digest)| (name, Some(digest)));
    let (name, tag) = split_tag(tagged);
    let (registry, repository) = match name.split_once('/') {
        Some((host, rest)) if host == "localhost" || host.contains(['.', ':']) => {
            (Some(host), rest)
        }
        _ => (None, name),
    };
    if !registry.is_none_or(is_host) {
        return Err("a registry is HOST or HOST:PORT, with no scheme");
    }
    if !repository.split('/').all(is_segment) {
        return Err(
            "a name has lowercase letters, digits, `.`, `_`, `-` and `/`, and a file ends in .wasm or .wat",
        );
    }
    if !is_tag(tag) {
        return Err("a tag has 1 to 128 letters, digits, `.`, `_` and `-`");
    }
    let Some(registry) = registry else {
        return match digest {
            Some(_) => Err("a digest needs a registry, as in ghcr.io/team/tool@sha256:…"),
            None => Ok(ImageName::Stored(if tag == LATEST { name } else { tagged }.to_owned())),
        };
    };
    let version = match digest {
        Some(digest) => {
            Version::Digest(digest.parse().map_err(|_| "a digest is `sha256:` and 64 hex digits")?)
        }
        None => Version::Tag(tag.to_owned()),
    };
    Ok(ImageName::Registry(Reference {
        registry: registry.to_ascii_lowercase(),
        repository: repository.to_owned(),
        version,
    }))
}

/// The name and its tag, `latest` if it has none. A colon before a slash is a port's.
pub(crate) fn split_tag(text: &str) -> (&str, &str) {
    text.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((text, LATEST))
}

fn is_host(text: &str) -> bool {
    let (host, port) = text.split_once(':').unwrap_or((text, "443"));
    host.to_ascii_lowercase().split('.').all(is_segment) && port.parse::<u16>().is_ok()
}

fn is_segment(text: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.starts_with(plain)
        && text.ends_with(plain)
        && text.chars().all(|c| plain(c) || "._-".contains(c))
}

fn is_tag(text: &str) -> bool {
    (1..=TAG_BYTES_MAX).contains(&text.len())
        && !text.starts_with(['.', '-'])
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}
