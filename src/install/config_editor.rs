//! Edits the parsed value of a config file, and records each edit so that it can be undone later,
//! even if the user has changed other parts of the file in the meantime.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::{Code, Error, Result};

/// The path of a value in a config file, as a list of object keys.
type Keys = Vec<String>;

/// One change that an install made to a config file. `at` is the path of the changed value.
///
/// Normally, a later install undoes an edit that it does not request again. A `persistent` edit
/// remains until uninstall.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "edit", rename_all = "snake_case")]
pub enum Edit {
    /// An object or a list was created to contain other edits.
    Container { at: Keys },
    /// A key was set to `after`. `before` is its previous value, if it had one.
    Key {
        at: Keys,
        before: Option<Value>,
        after: Value,
        #[serde(default, rename = "lasting")]
        persistent: bool,
    },
    /// An item was added to a list.
    Item {
        at: Keys,
        item: Value,
        #[serde(rename = "lasting")]
        persistent: bool,
    },
    /// A command was added to a list of Claude Code's hook groups.
    Hook { at: Keys, hook: Value },
}

/// The value of one config file while an install edits it in memory.
pub struct ConfigEditor {
    value: Value,
    /// The file's path, for error messages.
    name: String,
    /// The edits of earlier installs that this install has not requested again so far.
    earlier_edits: Vec<Edit>,
    /// The edits that this install has requested.
    edits: Vec<Edit>,
}

impl ConfigEditor {
    pub fn new(value: Value, name: String, earlier_edits: Vec<Edit>) -> Self {
        Self {
            value,
            name,
            earlier_edits,
            edits: Vec::new(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the value at the path `at`, unless it is missing or null.
    pub fn get(&self, at: &[&str]) -> Option<&Value> {
        at.iter()
            .try_fold(&self.value, |value, key| value.get(key))
            .filter(|value| !value.is_null())
    }

    /// Returns whether the current value at `keys` was set by an earlier install.
    pub fn is_set_by_install(&self, keys: &[&str]) -> bool {
        let current = self.get(keys);
        self.earlier_edits.iter().any(|edit| match edit {
            Edit::Key { at, after, .. } => {
                at == keys && current.is_some_and(|current| is_same_entry(current, after))
            }
            _ => false,
        })
    }

    /// Returns whether an earlier install added the list item `found`.
    pub fn was_added_by_install(&self, found: &Value) -> bool {
        self.earlier_edits
            .iter()
            .any(|edit| matches!(edit, Edit::Item { item, .. } if is_same_entry(found, item)))
    }

    /// Sets the value at `keys`, and creates any missing parent objects.
    pub fn set(&mut self, keys: &[&str], value: Value) -> Result<()> {
        self.set_key(keys, value, false)
    }

    /// Like [`Self::set`], but later installs do not undo the edit. Use this for values that depend
    /// on the directory in which `install` runs.
    pub fn set_persistent(&mut self, keys: &[&str], value: Value) -> Result<()> {
        self.set_key(keys, value, true)
    }

    /// Returns whether there is a value at `keys` that no install wrote.
    pub fn is_set_by_user(&self, keys: &[&str]) -> bool {
        self.get(keys).is_some() && !self.is_set_by_install(keys)
    }

    fn set_key(&mut self, keys: &[&str], value: Value, persistent: bool) -> Result<()> {
        let current = self.get(keys).cloned();
        let ours = self.is_set_by_install(keys);
        let unchanged = current.as_ref() == Some(&value);
        let earlier = self
            .take_earlier(|edit| matches!(edit, Edit::Key { at, .. } if at == keys))
            .filter(|_| ours);
        if unchanged {
            self.edits.extend(earlier);
            return Ok(());
        }
        // When we overwrite our own value, keep the user's original one for uninstall.
        let before = match earlier {
            Some(Edit::Key { before, .. }) => before,
            _ => current,
        };
        let (last, parents) = keys.split_last().expect("a key has a name");
        self.container(parents, json!({}))?[last] = value.clone();
        self.edits.push(Edit::Key {
            at: owned_keys(keys),
            before,
            after: value,
            persistent,
        });
        Ok(())
    }

    /// Adds `item` to the list at `keys`, unless it is already there.
    pub fn add(&mut self, keys: &[&str], item: Value) -> Result<()> {
        self.add_item(keys, item, false)
    }

    /// Like [`Self::add`], but later installs do not undo the edit.
    pub fn add_persistent(&mut self, keys: &[&str], item: Value) -> Result<()> {
        self.add_item(keys, item, true)
    }

    /// Adds a Claude Code hook to the list of hook groups at `keys`, unless a group already
    /// contains it.
    pub fn add_hook(&mut self, keys: &[&str], hook: Value) -> Result<()> {
        let edit = Edit::Hook {
            at: owned_keys(keys),
            hook: hook.clone(),
        };
        let earlier = self.take_earlier(|earlier| *earlier == edit);
        let groups = self.list(keys)?;
        let mut hooks = groups
            .iter()
            .filter_map(|group| group["hooks"].as_array())
            .flatten();
        if hooks.any(|found| is_same_entry(found, &hook)) {
            self.edits.extend(earlier);
        } else {
            groups.push(json!({ "hooks": [hook] }));
            self.edits.push(edit);
        }
        Ok(())
    }

    /// Returns the new value and all the edits that it contains. Edits of earlier installs that
    /// this install did not request again are undone first, unless they are persistent.
    pub fn finish(mut self) -> (Value, Vec<Edit>) {
        let is_kept = |edit: &Edit| {
            matches!(
                edit,
                Edit::Container { .. }
                    | Edit::Key {
                        persistent: true,
                        ..
                    }
                    | Edit::Item {
                        persistent: true,
                        ..
                    }
            )
        };
        let (mut edits, unwanted): (Vec<_>, Vec<_>) =
            self.earlier_edits.into_iter().partition(is_kept);
        undo(&mut self.value, &unwanted);
        edits.extend(self.edits);
        (self.value, edits)
    }

    fn add_item(&mut self, keys: &[&str], new: Value, persistent: bool) -> Result<()> {
        let edit = Edit::Item {
            at: owned_keys(keys),
            item: new.clone(),
            persistent,
        };
        let earlier = self.take_earlier(|edit| match edit {
            Edit::Item { at, item, .. } => at == keys && is_same_entry(item, &new),
            _ => false,
        });
        let list = self.list(keys)?;
        match (
            list.iter().rposition(|found| is_same_entry(found, &new)),
            earlier,
        ) {
            // The user added this item, so uninstall must not remove it.
            (Some(index), None) if list[index] == new => return Ok(()),
            // We added the same item earlier. Keep any changes that the user has made to it.
            (Some(_), Some(earlier)) if earlier == edit => {}
            // We added an older version of the item.
            (Some(index), Some(_)) => list[index] = new,
            _ => list.push(new),
        }
        self.edits.push(edit);
        Ok(())
    }

    /// Removes and returns the first edit of an earlier install for which `predicate` is true.
    fn take_earlier(&mut self, predicate: impl Fn(&Edit) -> bool) -> Option<Edit> {
        let index = self.earlier_edits.iter().position(predicate)?;
        Some(self.earlier_edits.remove(index))
    }

    /// Returns the list at `keys`, and creates it if it is missing.
    fn list(&mut self, keys: &[&str]) -> Result<&mut Vec<Value>> {
        Ok(self
            .container(keys, json!([]))?
            .as_array_mut()
            .expect("the container's kind was checked"))
    }

    /// Returns the object or list at `keys`. If it is missing, it is created as `empty`. Fails if
    /// an existing value has a different JSON type.
    fn container(&mut self, keys: &[&str], empty: Value) -> Result<&mut Value> {
        let mut current = &mut self.value;
        for (index, key) in keys.iter().enumerate() {
            let path = &keys[..=index];
            let is_last = index + 1 == keys.len();
            let expected = if is_last { empty.clone() } else { json!({}) };
            current = &mut current[key];
            if current.is_null() {
                *current = expected;
                self.edits.push(Edit::Container {
                    at: owned_keys(path),
                });
            } else if std::mem::discriminant(current) != std::mem::discriminant(&expected) {
                let kind = if expected.is_array() {
                    "a list"
                } else {
                    "an object (a table of keys and values)"
                };
                let message = format!("In {}, {} is not {kind}.", self.name, path.join("."));
                return Err(Error::new(
                    Code::ConfigInvalid,
                    message,
                    "Fix that file, then try again.",
                ));
            }
        }
        Ok(current)
    }
}

/// Undoes `edits` in reverse order. Anything that the user has replaced or added since then is left
/// alone.
pub fn undo(value: &mut Value, edits: &[Edit]) {
    for edit in edits.iter().rev() {
        edit.undo(value);
    }
}

impl Edit {
    /// Undoes this edit. Returns `None` if there was nothing to undo.
    fn undo(&self, root: &mut Value) -> Option<()> {
        match self {
            Self::Container { at } => {
                let found = find(root, at)?;
                (*found == json!({}) || *found == json!([])).then(|| remove(root, at))?
            }
            Self::Key {
                at, before, after, ..
            } => {
                let current = find(root, at).filter(|current| is_same_entry(current, after))?;
                let Some(before) = before else {
                    return remove(root, at);
                };
                restore(current, before, after);
                Some(())
            }
            Self::Item { at, item, .. } => {
                let list = find(root, at)?.as_array_mut()?;
                list.iter()
                    .rposition(|found| is_same_entry(found, item))
                    .map(|index| drop(list.remove(index)))
            }
            Self::Hook { at, hook } => {
                find(root, at)?.as_array_mut()?.retain_mut(|group| {
                    let Some(hooks) = group.get_mut("hooks").and_then(Value::as_array_mut) else {
                        return true;
                    };
                    let removed = hooks
                        .extract_if(.., |found| is_same_entry(found, hook))
                        .count();
                    removed == 0 || !hooks.is_empty()
                });
                Some(())
            }
        }
    }
}

/// Restores `before`, except for the keys that the user changed after we wrote `after`.
fn restore(current: &mut Value, before: &Value, after: &Value) {
    if current == after {
        *current = before.clone();
    } else if let (Some(current), Some(after)) = (current.as_object_mut(), after.as_object()) {
        for (key, written) in after {
            match (current.get_mut(key), before.get(key)) {
                (Some(now), None) if now == written => drop(current.shift_remove(key)),
                (Some(now), old) => restore(now, old.unwrap_or(&json!({})), written),
                (None, _) => {}
            }
        }
    }
}

/// Returns whether two values are the same entry. Entries are identified by their command, so an
/// entry still matches after the user has changed its timeout or arguments.
fn is_same_entry(one: &Value, other: &Value) -> bool {
    // The places where the different hosts store an entry's command.
    const COMMAND_POINTERS: [&str; 4] = [
        "/command",
        "/command/0",
        "/config/command",
        "/insert/0/config/command",
    ];
    // A DSH patch can insert several rows, and its first command does not identify those.
    let is_single = |value: &Value| value.pointer("/insert/1").is_none();
    let same_command = |pointer: &&str| {
        one.pointer(pointer)
            .is_some_and(|command| other.pointer(pointer) == Some(command))
    };
    one == other
        || (is_single(one) && is_single(other) && COMMAND_POINTERS.iter().any(same_command))
}

fn find<'a>(root: &'a mut Value, keys: &[String]) -> Option<&'a mut Value> {
    keys.iter().try_fold(root, |value, key| value.get_mut(key))
}

fn remove(root: &mut Value, keys: &[String]) -> Option<()> {
    let (last, parents) = keys.split_last()?;
    find(root, parents)?
        .as_object_mut()?
        .shift_remove(last)
        .map(drop)
}

fn owned_keys(keys: &[&str]) -> Keys {
    keys.iter().map(ToString::to_string).collect()
}
