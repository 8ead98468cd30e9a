//! The imports, exports and footprint of a component.

use wasmparser::{
    ComponentAlias, ComponentExternalKind, ComponentInstance, ComponentOuterAliasKind,
    ComponentTypeRef, Instance, Parser, Payload,
};

use super::{Footprint, ModuleError};
use crate::MissingImports;
use crate::preview2::INTERFACES;

/// Checks that a valid component is a command, and adds up what it instantiates.
pub(super) fn check(binary: &[u8]) -> Result<Footprint, ModuleError> {
    let mut walk = Walk::default();
    for payload in Parser::new(0).parse_all(binary) {
        walk.visit(payload?)?;
    }
    if !walk.exports_run {
        return Err(ModuleError::NoEntryPoint(
            "it does not export wasi:cli/run of WASI 0.2; build it as a program with a `main`, \
             for the world wasi:cli/command",
        ));
    }
    if !walk.missing.is_empty() {
        return Err(MissingImports(walk.missing).into());
    }
    Ok(walk.current.footprint)
}

/// The package and interface in a name such as `wasi:cli/run@0.2.6`.
fn wasi_interface(name: &str) -> Option<(&str, &str)> {
    let (name, patch) = name.strip_prefix("wasi:")?.split_once("@0.2.")?;
    name.split_once('/').filter(|_| patch.parse::<u32>().is_ok())
}

/// A module or a component that is being read.
#[derive(Default)]
struct Scope {
    is_module: bool,
    /// Of one instance of it.
    footprint: Footprint,
    /// Of each module and component that it can name, by index.
    modules: Vec<Footprint>,
    components: Vec<Footprint>,
}

#[derive(Default)]
struct Walk {
    current: Scope,
    outer: Vec<Scope>,
    /// Stands in for a module or component that is passed around instead of named directly. If that
    /// is too little, the pool and the memory limit still refuse the excess.
    largest: Footprint,
    exports_run: bool,
    missing: Vec<String>,
}

impl Walk {
    fn visit(&mut self, payload: Payload<'_>) -> Result<(), ModuleError> {
        match payload {
            Payload::ModuleSection { .. } => self.enter(true),
            Payload::ComponentSection { .. } => self.enter(false),
            Payload::End(_) => self.leave(),
            _ if self.current.is_module => self.current.footprint.add_section(payload)?,
            Payload::InstanceSection(instances) => {
                for instance in instances {
                    if let Instance::Instantiate { module_index, .. } = instance? {
                        self.instantiate(self.current.modules.get(module_index as usize).copied());
                    }
                }
            }
            Payload::ComponentInstanceSection(instances) => {
                for instance in instances {
                    if let ComponentInstance::Instantiate { component_index: index, .. } = instance?
                    {
                        self.instantiate(self.current.components.get(index as usize).copied());
                    }
                }
            }
            Payload::ComponentImportSection(imports) => {
                for import in imports {
                    let import = import?;
                    self.import(import.name.name, import.ty);
                }
            }
            Payload::ComponentExportSection(exports) => {
                for export in exports {
                    let export = export?;
                    let is_run = wasi_interface(export.name.name) == Some(("cli", "run"));
                    self.exports_run |= is_run && self.outer.is_empty();
                    self.name_unknown(export.kind);
                }
            }
            Payload::ComponentAliasSection(aliases) => {
                for alias in aliases {
                    self.alias(&alias?);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn enter(&mut self, is_module: bool) {
        let footprint = Footprint::of_empty_instance();
        let inner = Scope { is_module, footprint, ..Scope::default() };
        self.outer.push(std::mem::replace(&mut self.current, inner));
    }

    fn leave(&mut self) {
        let Some(outer) = self.outer.pop() else { return };
        let inner = std::mem::replace(&mut self.current, outer);
        self.largest = self.largest.combine(inner.footprint, u64::max);
        match inner.is_module {
            true => self.current.modules.push(inner.footprint),
            false => self.current.components.push(inner.footprint),
        }
    }

    fn instantiate(&mut self, footprint: Option<Footprint>) {
        let added = footprint.unwrap_or(self.largest);
        self.current.footprint = self.current.footprint.combine(added, u64::saturating_add);
    }

    fn import(&mut self, name: &str, kind: ComponentTypeRef) {
        self.name_unknown(kind.kind());
        let is_linked = wasi_interface(name).is_some_and(|(package, interface)| {
            INTERFACES.contains(&(package, &interface.replace('-', "_")))
        });
        if self.outer.is_empty() && !is_linked && !matches!(kind, ComponentTypeRef::Type(_)) {
            self.missing.push(name.to_owned());
        }
    }

    fn alias(&mut self, alias: &ComponentAlias<'_>) {
        match alias {
            ComponentAlias::InstanceExport { kind, .. } => self.name_unknown(*kind),
            ComponentAlias::Outer { kind: ComponentOuterAliasKind::CoreModule, .. } => {
                self.name_unknown(ComponentExternalKind::Module);
            }
            ComponentAlias::Outer { kind: ComponentOuterAliasKind::Component, .. } => {
                self.name_unknown(ComponentExternalKind::Component);
            }
            _ => {}
        }
    }

    /// Gives the next index to something whose definition is not at hand.
    fn name_unknown(&mut self, kind: ComponentExternalKind) {
        match kind {
            ComponentExternalKind::Module => self.current.modules.push(self.largest),
            ComponentExternalKind::Component => self.current.components.push(self.largest),
            _ => {}
        }
    }
}
