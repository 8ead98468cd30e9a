//! The shapes of Kubernetes' structures that have no effect here.
//!
//! They are kept as written, but a misspelt or mistyped field in one is an error, as on a cluster.

use serde_json::{Map, Value};

use self::Shape::{Any, Boolean, Fields, Integer, List, Text};
use crate::{
    Container, OpaqueMap, PodSpec,
    problem::{Findings, Path},
    read::advice::{self, Expected},
};

#[derive(Clone, Copy)]
enum Shape {
    Any,
    Text,
    Integer,
    Boolean,
    List(&'static Shape),
    Fields(FieldShapes),
}

/// Space-separated names of fields, with the shape that they all have.
type FieldShapes = &'static [(&'static str, Shape)];

const TEXTS: Shape = List(&Text);
const NAMES_AND_VALUES: Shape = List(&Fields(&[("name value", Text)]));
const PROFILE: Shape = Fields(&[("type localhostProfile", Text)]);
const SE_LINUX: Shape = Fields(&[("user role type level", Text)]);
const WINDOWS: Shape = Fields(&[
    ("gmsaCredentialSpecName gmsaCredentialSpec runAsUserName", Text),
    ("hostProcess", Boolean),
]);
const POD_SECURITY: FieldShapes = &[
    ("runAsUser runAsGroup fsGroup", Integer),
    ("runAsNonRoot", Boolean),
    ("supplementalGroups", List(&Integer)),
    ("supplementalGroupsPolicy fsGroupChangePolicy seLinuxChangePolicy", Text),
    ("sysctls", NAMES_AND_VALUES),
    ("seccompProfile appArmorProfile", PROFILE),
    ("seLinuxOptions", SE_LINUX),
    ("windowsOptions", WINDOWS),
];
const CONTAINER_SECURITY: FieldShapes = &[
    ("runAsUser runAsGroup", Integer),
    ("runAsNonRoot privileged readOnlyRootFilesystem allowPrivilegeEscalation", Boolean),
    ("capabilities", Fields(&[("add drop", TEXTS)])),
    ("procMount", Text),
    ("seccompProfile appArmorProfile", PROFILE),
    ("seLinuxOptions", SE_LINUX),
    ("windowsOptions", WINDOWS),
];

const EXEC: Shape = Fields(&[("command", TEXTS)]);
const HTTP_GET: Shape =
    Fields(&[("path host scheme", Text), ("port", Any), ("httpHeaders", NAMES_AND_VALUES)]);
const TCP_SOCKET: Shape = Fields(&[("host", Text), ("port", Any)]);
const PROBE_ACTIONS: [&str; 4] = ["exec", "httpGet", "tcpSocket", "grpc"];
const PROBE: FieldShapes = &[
    ("exec", EXEC),
    ("httpGet", HTTP_GET),
    ("tcpSocket", TCP_SOCKET),
    ("grpc", Fields(&[("port", Integer), ("service", Text)])),
    ("initialDelaySeconds timeoutSeconds periodSeconds terminationGracePeriodSeconds", Integer),
    ("successThreshold failureThreshold", Integer),
];
const HOOK: Shape = Fields(&[
    ("exec", EXEC),
    ("httpGet", HTTP_GET),
    ("tcpSocket", TCP_SOCKET),
    ("sleep", Fields(&[("seconds", Integer)])),
]);
const LIFECYCLE: FieldShapes = &[("postStart preStop", HOOK), ("stopSignal", Text)];

const REQUIREMENTS: Shape = List(&Fields(&[("key operator", Text), ("values", TEXTS)]));
const SELECTOR: Shape = Fields(&[("matchLabels", Any), ("matchExpressions", REQUIREMENTS)]);
const NODE_TERM: Shape = Fields(&[("matchExpressions matchFields", REQUIREMENTS)]);
const POD_TERM: Shape = Fields(&[
    ("labelSelector namespaceSelector", SELECTOR),
    ("namespaces matchLabelKeys mismatchLabelKeys", TEXTS),
    ("topologyKey", Text),
]);
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const NODE_AFFINITY: Shape = Fields(&[
    (REQUIRED, Fields(&[("nodeSelectorTerms", List(&NODE_TERM))])),
    (PREFERRED, List(&Fields(&[("weight", Integer), ("preference", NODE_TERM)]))),
]);
const POD_AFFINITY: Shape = Fields(&[
    (REQUIRED, List(&POD_TERM)),
    (PREFERRED, List(&Fields(&[("weight", Integer), ("podAffinityTerm", POD_TERM)]))),
]);
const AFFINITY: FieldShapes =
    &[("nodeAffinity", NODE_AFFINITY), ("podAffinity podAntiAffinity", POD_AFFINITY)];
const SPREAD: FieldShapes = &[
    ("maxSkew minDomains", Integer),
    ("topologyKey whenUnsatisfiable nodeAffinityPolicy nodeTaintsPolicy", Text),
    ("labelSelector", SELECTOR),
    ("matchLabelKeys", TEXTS),
];
const DNS_CONFIG: FieldShapes = &[("nameservers searches", TEXTS), ("options", NAMES_AND_VALUES)];
const HOST_ALIAS: FieldShapes = &[("ip", Text), ("hostnames", TEXTS)];
const NAME: FieldShapes = &[("name", Text)];

impl Findings {
    pub(super) fn foreign_pod_fields(&mut self, path: &Path<'_>, spec: &PodSpec) {
        self.foreign(&path.field("securityContext"), spec.security_context.as_ref(), POD_SECURITY);
        self.foreign(&path.field("affinity"), spec.affinity.as_ref(), AFFINITY);
        self.foreign(&path.field("dnsConfig"), spec.dns_config.as_ref(), DNS_CONFIG);
        self.foreign(&path.field("os"), spec.os.as_ref(), NAME);
        self.foreign_list(&path.field("hostAliases"), &spec.host_aliases, HOST_ALIAS);
        self.foreign_list(&path.field("schedulingGates"), &spec.scheduling_gates, NAME);
        self.foreign_list(
            &path.field("readinessGates"),
            &spec.readiness_gates,
            &[("conditionType", Text)],
        );
        self.foreign_list(
            &path.field("topologySpreadConstraints"),
            &spec.topology_spread_constraints,
            SPREAD,
        );
    }

    pub(super) fn foreign_container_fields(&mut self, path: &Path<'_>, container: &Container) {
        self.foreign(
            &path.field("securityContext"),
            container.security_context.as_ref(),
            CONTAINER_SECURITY,
        );
        self.foreign(&path.field("lifecycle"), container.lifecycle.as_ref(), LIFECYCLE);
        let resize_policy = &[("resourceName restartPolicy", Text)];
        self.foreign_list(&path.field("resizePolicy"), &container.resize_policy, resize_policy);
        for (field, probe) in [
            ("livenessProbe", &container.liveness_probe),
            ("readinessProbe", &container.readiness_probe),
            ("startupProbe", &container.startup_probe),
        ] {
            let Some(probe) = probe else { continue };
            self.shaped_fields(&path.field(field), probe, PROBE);
            self.exactly_one(
                &path.field(field),
                &PROBE_ACTIONS.map(|it| (it, probe.contains_key(it))),
            );
        }
    }

    fn foreign(&mut self, path: &Path<'_>, map: Option<&OpaqueMap>, shapes: FieldShapes) {
        map.inspect(|map| self.shaped_fields(path, map, shapes));
    }

    fn foreign_list(&mut self, path: &Path<'_>, list: &[OpaqueMap], shapes: FieldShapes) {
        path.items(list).for_each(|(path, map)| self.shaped_fields(&path, map, shapes));
    }

    fn shaped_fields(&mut self, path: &Path<'_>, map: &Map<String, Value>, shapes: FieldShapes) {
        let fields =
            || shapes.iter().flat_map(|(names, shape)| names.split(' ').map(|it| (it, *shape)));
        for (key, value) in map {
            if let Some((_, shape)) = fields().find(|(name, _)| name == key) {
                self.shaped(&path.field(key), value, shape);
            } else if !self.is_full() {
                let names: Vec<&str> = fields().map(|(name, _)| name).collect();
                self.add(&path.field(key), advice::unknown_field("", &names, key).0);
            }
        }
    }

    fn shaped(&mut self, path: &Path<'_>, value: &Value, shape: Shape) {
        let expected = match (shape, value) {
            (Any, _) | (_, Value::Null) | (Text, Value::String(_)) | (Boolean, Value::Bool(_)) => {
                return;
            }
            (Integer, _) if value.as_f64().is_some_and(|number| number.fract() == 0.0) => {
                // Each of these numbers is an id, a count or a time.
                if value.as_f64().is_some_and(|number| number < 0.0) {
                    self.error(path, "must be greater than or equal to 0");
                }
                return;
            }
            (List(shape), Value::Array(items)) => {
                return path.items(items).for_each(|(path, item)| self.shaped(&path, item, *shape));
            }
            (Fields(shapes), Value::Object(map)) => return self.shaped_fields(path, map, shapes),
            (Text, _) => Expected::Text,
            (Integer, _) => Expected::Integer,
            (Boolean, _) => Expected::Boolean,
            (List(_), _) => Expected::List,
            (Fields(_), _) => Expected::Mapping,
        };
        self.add(path, advice::wrong_type(expected, value, false));
    }
}
