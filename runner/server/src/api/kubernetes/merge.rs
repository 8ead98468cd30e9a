//! Kubernetes' strategic merge patch, and server-side apply on top of it.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

/// The annotation in which a server-side apply leaves the names of the fields that it set.
const APPLIED_FIELDS: &str = "apply.wasm.runner/fields";

/// Why a patch cannot be applied.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum MergeError {
    #[error("each item of `{list}` in a patch needs `{key}`")]
    NoKey { list: String, key: &'static str },
    #[error("`$patch` must be `replace`, `delete` or `merge`")]
    Directive,
    #[error("the patch is not an object with metadata")]
    NotAnObject,
}

/// The field that tells apart the items of a list that is merged. Other lists are replaced.
fn merge_key(list: &str) -> Option<&'static str> {
    Some(match list {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets"
        | "schedulingGates" => "name",
        "volumeMounts" => "mountPath",
        "ports" => "containerPort",
        "ownerReferences" => "uid",
        "hostAliases" => "ip",
        "topologySpreadConstraints" => "topologyKey",
        _ => return None,
    })
}

/// What identifies `item` in `list`.
fn identity(list: &str, item: &Value) -> String {
    merge_key(list).map_or(item, |key| &item[key]).to_string()
}

pub(super) fn strategic(target: &mut Value, patch: &Value) -> Result<(), MergeError> {
    let Some(patch) = patch.as_object() else {
        *target = patch.clone();
        return Ok(());
    };
    let mut fields = match (target.take(), directive(patch)?) {
        (Value::Object(fields), "merge") => fields,
        _ => Map::new(),
    };
    if let Some(kept) = patch.get("$retainKeys").and_then(Value::as_array) {
        let kept: HashSet<_> = kept.iter().filter_map(Value::as_str).collect();
        fields.retain(|key, _| kept.contains(key.as_str()));
    }
    for (key, change) in patch.iter().filter(|(key, _)| !key.starts_with('$')) {
        match change {
            _ if change.is_null() || change["$patch"] == "delete" => drop(fields.swap_remove(key)),
            Value::Array(changes) if key == "finalizers" || merge_key(key).is_some() => {
                merge_list(key, fields.entry(key).or_insert(Value::Null), changes)?;
            }
            _ => strategic(fields.entry(key).or_insert(Value::Null), change)?,
        }
    }
    for (key, values) in patch {
        follow_list_directive(&mut fields, key, values);
    }
    *target = fields.into();
    Ok(())
}

fn directive(patch: &Map<String, Value>) -> Result<&str, MergeError> {
    let directive = patch.get("$patch").map_or(Some("merge"), Value::as_str);
    directive.filter(|it| ["merge", "replace", "delete"].contains(it)).ok_or(MergeError::Directive)
}

fn merge_list(list: &str, target: &mut Value, changes: &[Value]) -> Result<(), MergeError> {
    let replace = json!({"$patch": "replace"});
    let mut items = match target.take() {
        Value::Array(items) if !changes.contains(&replace) => items,
        _ => Vec::new(),
    };
    let mut places: HashMap<_, _> =
        items.iter().map(|item| identity(list, item)).zip(0..).collect();
    for change in changes.iter().filter(|&change| *change != replace) {
        if let Some(key) = merge_key(list).filter(|&key| change[key].is_null()) {
            return Err(MergeError::NoKey { list: list.into(), key });
        }
        let place = *places.entry(identity(list, change)).or_insert_with(|| {
            items.push(Value::Null);
            items.len() - 1
        });
        if change["$patch"] == "delete" {
            items[place] = Value::Null;
        } else {
            strategic(&mut items[place], change)?;
        }
    }
    items.retain(|item| !item.is_null());
    *target = items.into();
    Ok(())
}

/// Acts on `$setElementOrder/LIST` and `$deleteFromPrimitiveList/LIST`.
fn follow_list_directive(fields: &mut Map<String, Value>, key: &str, values: &Value) {
    let Some((directive, list)) = key.split_once('/').filter(|_| key.starts_with('$')) else {
        return;
    };
    let (Some(Value::Array(items)), Some(values)) = (fields.get_mut(list), values.as_array())
    else {
        return;
    };
    let places: HashMap<_, usize> =
        values.iter().map(|value| identity(list, value)).zip(0..).collect();
    let place = |item: &Value| places.get(&identity(list, item)).copied();
    match directive {
        "$setElementOrder" => items.sort_by_cached_key(|item| place(item).unwrap_or(usize::MAX)),
        "$deleteFromPrimitiveList" => items.retain(|item| place(item).is_none()),
        _ => {}
    }
}

/// Sets the fields of `applied`, and removes those that only the apply before it had.
pub(super) fn apply(target: &mut Value, applied: &Value) -> Result<(), MergeError> {
    if !applied["metadata"].is_object() {
        return Err(MergeError::NotAnObject);
    }
    let before = target["metadata"]["annotations"][APPLIED_FIELDS].as_str();
    if let Some(before) = before.and_then(|text| serde_json::from_str(text).ok()) {
        prune("", target, &before, applied);
    }
    strategic(target, applied)?;
    let fields = outline("", applied).to_string();
    strategic(target, &json!({"metadata": {"annotations": {APPLIED_FIELDS: fields}}}))
}

/// The names of the fields in `value`, without their values, which may be secret or large.
fn outline(name: &str, value: &Value) -> Value {
    match (value, merge_key(name)) {
        (Value::Object(fields), _) => {
            let set = fields.iter().filter(|(_, value)| !value.is_null());
            set.map(|(key, value)| (key.clone(), outline(key, value))).collect()
        }
        (Value::Array(items), Some(_)) => {
            items.iter().map(|item| (identity(name, item), outline("", item))).collect()
        }
        _ => 0.into(),
    }
}

/// Removes from `target` what the outline `before` has and `now` lacks.
fn prune(name: &str, target: &mut Value, before: &Value, now: &Value) {
    let keep = |key: &str, name: &str, value: &mut Value, now: &Value| match &before[key] {
        Value::Null => true,
        // Others may have added to a map, such as the labels, so it goes only once it is empty.
        before => {
            prune(name, value, before, now);
            !now.is_null()
                || (!name.is_empty() && value.as_object().is_some_and(|it| !it.is_empty()))
        }
    };
    match target {
        Value::Object(fields) => fields.retain(|key, value| keep(key, key, value, &now[key])),
        Value::Array(items) if merge_key(name).is_some() => {
            let now = now.as_array().into_iter().flatten();
            let now: HashMap<_, _> = now.map(|item| (identity(name, item), item)).collect();
            items.retain_mut(|item| {
                let key = identity(name, item);
                keep(&key, "", item, now.get(&key).unwrap_or(&&Value::Null))
            });
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(mut target: Value, patch: &Value) -> Value {
        strategic(&mut target, patch).unwrap();
        target
    }

    #[test]
    fn lists_merge_by_their_keys_and_others_are_replaced() {
        let target = json!({"containers": [
            {"name": "a", "args": ["1", "2"], "env": [{"name": "X", "value": "1"}, {"name": "Y"}]},
            {"name": "b", "image": "b"},
        ]});
        let patch = json!({"containers": [
            {"name": "a", "args": ["3"], "env": [{"name": "Y", "$patch": "delete"}, {"name": "Z"}]},
            {"name": "c", "image": null},
        ]});
        let expected = json!({"containers": [
            {"name": "a", "args": ["3"], "env": [{"name": "X", "value": "1"}, {"name": "Z"}]},
            {"name": "b", "image": "b"},
            {"name": "c"},
        ]});
        assert_eq!(merged(target, &patch), expected);
    }

    #[test]
    fn directives_are_followed() {
        let target = json!({
            "env": [{"name": "A"}, {"name": "B"}],
            "volumes": [{"name": "v", "emptyDir": {}}],
            "volumeMounts": [{"mountPath": "/old"}],
            "finalizers": ["x", "y"],
            "labels": {"old": "1"},
            "gone": {"a": 1},
        });
        let patch = json!({
            "$setElementOrder/env": [{"name": "C"}, {"name": "B"}, {"name": "A"}],
            "env": [{"name": "C"}],
            "volumes": [{"name": "v", "$retainKeys": ["name", "secret"], "secret": {}}],
            "volumeMounts": [{"mountPath": "/new"}, {"$patch": "replace"}],
            "$deleteFromPrimitiveList/finalizers": ["x"],
            "finalizers": ["y", "z"],
            "labels": {"$patch": "replace", "new": "1"},
            "gone": {"$patch": "delete"},
        });
        let expected = json!({
            "env": [{"name": "C"}, {"name": "B"}, {"name": "A"}],
            "volumes": [{"name": "v", "secret": {}}],
            "volumeMounts": [{"mountPath": "/new"}],
            "finalizers": ["y", "z"],
            "labels": {"new": "1"},
        });
        assert_eq!(merged(target, &patch), expected);
    }

    #[test]
    fn bad_patches_are_refused() {
        let error = |patch| strategic(&mut json!({}), &patch).unwrap_err();
        assert_eq!(error(json!({"$patch": 1})), MergeError::Directive);
        assert_eq!(
            error(json!({"env": [{"value": "1"}]})),
            MergeError::NoKey { list: "env".into(), key: "name" }
        );
    }

    #[test]
    fn an_apply_removes_only_what_the_last_one_set() {
        let mut target = json!({});
        let first = json!({"metadata": {"labels": {"a": "1"}}, "data": {"x": "hush", "y": "2"}, "env": [{"name": "A"}, {"name": "B"}]});
        apply(&mut target, &first).unwrap();
        assert!(!target["metadata"].to_string().contains("hush"));
        target["metadata"]["labels"]["theirs"] = "1".into();
        apply(&mut target, &json!({"metadata": {}, "data": {"y": "3"}, "env": [{"name": "B"}]}))
            .unwrap();
        assert_eq!(target["metadata"]["labels"], json!({"theirs": "1"}));
        assert_eq!(target["data"], json!({"y": "3"}));
        assert_eq!(target["env"], json!([{"name": "B"}]));
    }
}
