//! A container's variables and arguments, with `$(VAR)` expanded as a kubelet does.
//!
//! Expanding happens once for a group, and leaves holes for the few values that differ between its
//! pods. What fills a hole is never looked at, so a file named `$(HOME)` stays just that.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use runner_manifest::{
    Container, EnvVar, Expansion, ExpansionPart, KeySelector, PodField, PodIdentity, keys,
};
use runner_sandbox::Strings;

use crate::host::Fault;
use crate::template::{Entries, Image, PodTemplate};

/// The most that a container's variables and arguments come to together. Linux allows 2 MiB.
const TEXT_BYTES_MAX: usize = 4 << 20;
/// What a hole counts as against [`TEXT_BYTES_MAX`].
const HOLE_BYTES: usize = 256;

/// What fills the holes.
pub(super) struct PodFacts<'a> {
    template: &'a PodTemplate,
    identity: &'a PodIdentity,
    /// The pod's file, relative to the `each` folder.
    pub input: Option<&'a OsStr>,
}

impl<'a> PodFacts<'a> {
    pub fn new(
        template: &'a PodTemplate,
        identity: &'a PodIdentity,
        input: Option<&'a OsStr>,
    ) -> Self {
        Self { template, identity, input }
    }

    /// Where the guest finds its input. WASI names are Unicode, so other bytes show as U+FFFD.
    pub fn input_guest_path(&self) -> String {
        self.input.map(|input| format!("/in/{}", input.to_string_lossy())).unwrap_or_default()
    }
}

#[derive(Clone)]
enum Piece {
    Fixed(String),
    Field(PodField),
    Hostname,
    Input,
}

/// A string with holes.
#[derive(Clone, Default)]
pub(super) struct Text(Vec<Piece>);

impl Text {
    pub fn fixed(text: impl Into<String>) -> Self {
        Self(vec![Piece::Fixed(text.into())])
    }

    fn push(&mut self, piece: &Piece) {
        match (self.0.last_mut(), piece) {
            (Some(Piece::Fixed(last)), Piece::Fixed(more)) => last.push_str(more),
            _ => self.0.push(piece.clone()),
        }
    }

    pub fn as_fixed(&self) -> Option<&str> {
        match &self.0[..] {
            [] => Some(""),
            [Piece::Fixed(text)] => Some(text),
            _ => None,
        }
    }

    fn size_bytes(&self) -> usize {
        self.0
            .iter()
            .map(|piece| if let Piece::Fixed(text) = piece { text.len() } else { HOLE_BYTES })
            .sum()
    }

    pub fn fill(&self, pod: &PodFacts<'_>) -> String {
        let mut filled = String::new();
        self.fill_into(&mut filled, pod);
        filled
    }

    fn fill_into(&self, filled: &mut String, pod: &PodFacts<'_>) {
        let PodTemplate { metadata, spec, .. } = pod.template;
        for piece in &self.0 {
            match piece {
                Piece::Fixed(text) => filled.push_str(text),
                Piece::Field(field) => filled.push_str(&field.value(pod.identity, metadata, spec)),
                Piece::Hostname => filled.push_str(pod.identity.hostname(spec)),
                Piece::Input => filled.push_str(&pod.input_guest_path()),
            }
        }
    }
}

/// A list of strings, already packed up to the first one with a hole.
#[derive(Default)]
pub(super) struct TextList {
    packed: Strings,
    rest: Vec<Text>,
}

impl TextList {
    fn push(&mut self, text: Text) {
        match text.as_fixed() {
            Some(fixed) if self.rest.is_empty() => self.packed.push(fixed),
            _ => self.rest.push(text),
        }
    }

    pub fn fill(&self, pod: &PodFacts<'_>) -> Strings {
        const USUAL_BYTES: usize = 96;
        let mut strings =
            Strings::with_capacity(self.packed.size_bytes() + self.rest.len() * USUAL_BYTES);
        strings.append(&self.packed);
        let mut filled = String::with_capacity(if self.rest.is_empty() { 0 } else { USUAL_BYTES });
        for text in &self.rest {
            filled.clear();
            text.fill_into(&mut filled, pod);
            strings.push(&filled);
        }
        strings
    }
}

/// The variables that a container's `$(VAR)` can name.
pub(super) struct Environment {
    variables: BTreeMap<String, Text>,
    bytes_left: usize,
}

impl Environment {
    pub fn new(
        container: &Container,
        template: &PodTemplate,
        indexed: bool,
    ) -> Result<Self, Fault> {
        let mut environment = Self { variables: BTreeMap::new(), bytes_left: TEXT_BYTES_MAX };
        if template.each.is_some() {
            environment.variables.insert(keys::JOB_INPUT.into(), Text(vec![Piece::Input]));
        }
        for from in &container.env_from {
            let config_map =
                from.config_map_ref.as_ref().and_then(|it| template.config_maps.get(&it.name));
            let secret = from.secret_ref.as_ref().and_then(|it| template.secrets.get(&it.name));
            for (key, value) in config_map.into_iter().chain(secret).flat_map(|entries| &entries.0)
            {
                environment.define(
                    format!("{}{key}", from.prefix),
                    Text::fixed(String::from_utf8_lossy(value)),
                )?;
            }
        }
        for variable in &container.env {
            if variable.value_from.is_none() {
                let value = environment.expand(&variable.value)?;
                environment.variables.insert(variable.name.clone(), value);
            } else if let Some(value) = value_from(variable, container, template) {
                environment.define(variable.name.clone(), value)?;
            }
        }
        // Kubernetes adds this one last, so arguments can name it and other variables cannot.
        if indexed
            && !container.env.iter().any(|variable| variable.name == keys::JOB_COMPLETION_INDEX)
        {
            let index = Piece::Field(PodField::Annotation(keys::COMPLETION_INDEX.into()));
            environment.variables.insert(keys::JOB_COMPLETION_INDEX.into(), Text(vec![index]));
        }
        Ok(environment)
    }

    fn define(&mut self, name: String, value: Text) -> Result<(), Fault> {
        spend(&mut self.bytes_left, name.len() + value.size_bytes())?;
        self.variables.insert(name, value);
        Ok(())
    }

    pub fn expand(&mut self, written: &str) -> Result<Text, Fault> {
        let mut expanded = Text::default();
        for part in Expansion::parse(written).parts() {
            let value = match part {
                ExpansionPart::Text(text) => &Text::fixed(text),
                ExpansionPart::Variable(name) => match self.variables.get(name) {
                    Some(value) => value,
                    None => &Text::fixed(format!("$({name})")),
                },
            };
            spend(&mut self.bytes_left, value.size_bytes())?;
            value.0.iter().for_each(|piece| expanded.push(piece));
        }
        Ok(expanded)
    }

    pub fn arguments(&mut self, container: &Container, image: &Image) -> Result<TextList, Fault> {
        let mut arguments = TextList::default();
        if container.command.is_empty() {
            arguments.push(Text::fixed(&image.name));
        }
        for written in container.command.iter().chain(&container.args) {
            arguments.push(self.expand(written)?);
        }
        Ok(arguments)
    }

    /// Every `NAME=value`, with those that a container runtime would add and `$(VAR)` cannot name.
    pub fn into_variables(mut self, image: &Image) -> TextList {
        self.variables.entry("HOSTNAME".into()).or_insert_with(|| Text(vec![Piece::Hostname]));
        for (name, value) in &image.env {
            self.variables.entry(name.clone()).or_insert_with(|| Text::fixed(value));
        }
        let mut variables: Vec<_> = self.variables.into_iter().collect();
        variables.sort_by_key(|(_, value)| value.as_fixed().is_none());
        let mut list = TextList::default();
        for (name, value) in variables {
            let mut variable = Text::fixed(name + "=");
            value.0.iter().for_each(|piece| variable.push(piece));
            list.push(variable);
        }
        list
    }
}

fn spend(bytes_left: &mut usize, bytes: usize) -> Result<(), Fault> {
    let too_long = || {
        Fault::Pod(format!(
            "variables and arguments come to more than {} MiB",
            TEXT_BYTES_MAX >> 20
        ))
    };
    *bytes_left = bytes_left.checked_sub(bytes).ok_or_else(too_long)?;
    Ok(())
}

/// `None` for an optional key that is missing.
fn value_from(variable: &EnvVar, container: &Container, template: &PodTemplate) -> Option<Text> {
    let from = variable.value_from.as_ref()?;
    if let Some(selector) = &from.field_ref {
        let field = PodField::parse(&selector.field_path)?;
        if field.varies_by_pod() {
            return Some(Text(vec![Piece::Field(field)]));
        }
        return Some(Text::fixed(field.value(
            &PodIdentity::default(),
            &template.metadata,
            &template.spec,
        )));
    }
    if let Some(selector) = &from.resource_field_ref {
        return Some(Text::fixed(selector.value(&template.spec, container).to_string()));
    }
    let key = |objects: &BTreeMap<String, Entries>, selector: &Option<KeySelector>| {
        let KeySelector { name, key, .. } = selector.as_ref()?;
        Some(Text::fixed(String::from_utf8_lossy(objects.get(name)?.0.get(key)?)))
    };
    key(&template.config_maps, &from.config_map_key_ref)
        .or_else(|| key(&template.secrets, &from.secret_key_ref))
}
