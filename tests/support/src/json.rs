//! Short ways into a JSON value.

use serde_json::Value;

/// Getters by dotted path, such as `status.conditions.0.type`.
pub trait Json {
    /// The value there, or null.
    fn at(&self, path: &str) -> &Value;

    /// The number there, or 0 if it is absent: Kubernetes leaves out a count of zero.
    fn int(&self, path: &str) -> u64 {
        let value = self.at(path);
        if value.is_null() { 0 } else { value.as_u64().expect("a whole number") }
    }

    /// The string there, or `""` if it is absent.
    fn text(&self, path: &str) -> &str {
        let value = self.at(path);
        if value.is_null() { "" } else { value.as_str().expect("a string") }
    }

    /// The array there, or an empty one if it is absent.
    fn list(&self, path: &str) -> &[Value] {
        let value = self.at(path);
        if value.is_null() { &[] } else { value.as_array().expect("an array") }
    }

    /// A job's condition of that type, if it is true.
    fn condition(&self, kind: &str) -> Option<&Value> {
        let conditions = self.list("status.conditions");
        conditions.iter().find(|each| each["type"] == kind && each["status"] == "True")
    }

    /// How a pod's first container ended: `reason`, `exitCode`, `message` and so on.
    fn terminated(&self) -> &Value {
        self.at("status.containerStatuses.0.state.terminated")
    }
}

impl Json for Value {
    fn at(&self, path: &str) -> &Value {
        self.pointer(&format!("/{}", path.replace('.', "/"))).unwrap_or(&Value::Null)
    }
}
