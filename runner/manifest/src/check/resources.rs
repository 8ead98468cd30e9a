//! Rules for requests and limits.

use crate::{
    Quantity, ResourceRequirements, keys,
    problem::{Findings, LESS_THAN_A_BYTE, Path, closest, one_of},
};

const RESOURCES: [&str; 4] = [keys::CPU, keys::MEMORY, keys::EPHEMERAL_STORAGE, keys::FUEL];

impl Findings {
    pub(super) fn container_resources(
        &mut self,
        path: &Path<'_>,
        resources: &ResourceRequirements,
    ) {
        for (field, list) in [("limits", &resources.limits), ("requests", &resources.requests)] {
            for (name, amount) in list {
                self.resource(&path.field(field).key(name), name, *amount);
            }
        }
        let requests_path = path.field("requests");
        for (name, request) in &resources.requests {
            let limit = resources.limits.get(name);
            if name == keys::FUEL && limit != Some(request) {
                self.error(&requests_path.key(name), "fuel is a limit, not a request")
                    .hint("move it to `limits`");
            } else if let Some(limit) =
                limit.filter(|limit| request.round_up_to_millis() > limit.round_up_to_millis())
            {
                self.error(
                    &requests_path.key(name),
                    format!("{request} is more than the limit of {limit}"),
                );
            }
        }
        self.refused(
            &path.field("claims"),
            !resources.claims.is_empty(),
            "a guest cannot use devices",
        );
    }

    fn resource(&mut self, path: &Path<'_>, name: &str, amount: Quantity) {
        match name {
            keys::CPU => self.amount(path, amount),
            keys::MEMORY | keys::EPHEMERAL_STORAGE => self.bytes(path, amount),
            keys::FUEL => self.fuel(path, amount),
            _ => self.unknown_resource(path, name),
        }
    }

    fn unknown_resource(&mut self, path: &Path<'_>, name: &str) {
        let meant = match name.rsplit('/').next().unwrap_or(name) {
            "gpu" => None,
            "mem" | "ram" => Some(keys::MEMORY),
            "storage" | "disk" => Some(keys::EPHEMERAL_STORAGE),
            word => {
                closest(word, ["fuel"]).map(|_| keys::FUEL).or_else(|| closest(name, RESOURCES))
            }
        };
        self.error(path, "is not a resource that a guest can have").hint(match meant {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("use {}", one_of(&RESOURCES)),
        });
    }

    pub(super) fn amount(&mut self, path: &Path<'_>, amount: Quantity) {
        if amount.is_negative() {
            self.error(path, "must be greater than or equal to 0");
        } else if amount == Quantity::UNLIMITED {
            self.error(path, "must be a number: only fuel can be `unlimited`");
        }
    }

    pub(super) fn bytes(&mut self, path: &Path<'_>, amount: Quantity) {
        self.amount(path, amount);
        if amount.is_whole() || amount.is_negative() || amount == Quantity::UNLIMITED {
            return;
        }
        if amount < Quantity::from_units(1) {
            let number = amount.millis();
            self.warn(path, format!("{amount} {LESS_THAN_A_BYTE}"))
                .hint(format!("write `{number}Mi` or `{number}M`"));
        } else {
            self.warn(
                path,
                format!("is not a whole number of bytes, and counts as {}", amount.units()),
            )
            .hint("`m` means thousandths, and `Mi` mebibytes");
        }
    }

    pub(super) fn fuel(&mut self, path: &Path<'_>, fuel: Quantity) {
        if fuel != Quantity::UNLIMITED && (fuel.is_negative() || !fuel.is_whole()) {
            self.error(path, "must be a whole number such as `10G`, or `unlimited`");
        }
    }
}
