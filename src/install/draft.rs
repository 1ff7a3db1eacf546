//! Changes to a config's value, each noted so that it can be taken back after the user has edited the file too.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::{Code, Error, Result};

type Keys = Vec<String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "edit", rename_all = "snake_case")]
pub enum Edit {
    /// An object or list that had to be created.
    Container { at: Keys },
    /// A `lasting` key or item stays when a later install no longer asks for it.
    Key {
        at: Keys,
        before: Option<Value>,
        after: Value,
        #[serde(default)]
        lasting: bool,
    },
    Item {
        at: Keys,
        item: Value,
        lasting: bool,
    },
    /// One command in a list of Claude Code's hook groups.
    Hook { at: Keys, hook: Value },
}

pub struct Draft {
    value: Value,
    name: String,
    /// Those of earlier installs that this one has not asked for again.
    earlier: Vec<Edit>,
    edits: Vec<Edit>,
}

impl Draft {
    pub fn new(value: Value, name: String, earlier: Vec<Edit>) -> Self {
        Self {
            value,
            name,
            earlier,
            edits: Vec::new(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn get(&self, at: &[&str]) -> Option<&Value> {
        at.iter()
            .try_fold(&self.value, |value, key| value.get(key))
            .filter(|value| !value.is_null())
    }

    /// Whether an earlier install set what is there now.
    pub fn is_ours(&self, keys: &[&str]) -> bool {
        let current = self.get(keys);
        self.earlier.iter().any(|edit| {
            matches!(edit, Edit::Key { at, after, .. } if at == keys && current.is_some_and(|now| same(now, after)))
        })
    }

    pub fn added(&self, found: &Value) -> bool {
        self.earlier
            .iter()
            .any(|edit| matches!(edit, Edit::Item { item, .. } if same(found, item)))
    }

    pub fn set(&mut self, keys: &[&str], value: Value) -> Result<()> {
        self.set_key(keys, value, false)
    }

    /// For what depends on the directory that `install` runs in.
    pub fn set_lasting(&mut self, keys: &[&str], value: Value) -> Result<()> {
        self.set_key(keys, value, true)
    }

    /// Whether the user has chosen what is at `keys`.
    pub fn is_users(&self, keys: &[&str]) -> bool {
        self.get(keys).is_some() && !self.is_ours(keys)
    }

    fn set_key(&mut self, keys: &[&str], value: Value, lasting: bool) -> Result<()> {
        let (current, ours) = (self.get(keys).cloned(), self.is_ours(keys));
        let unchanged = current.as_ref() == Some(&value);
        let earlier = self
            .take_earlier(|edit| matches!(edit, Edit::Key { at, .. } if at == keys))
            .filter(|_| ours);
        if unchanged {
            self.edits.extend(earlier);
            return Ok(());
        }
        let before = match earlier {
            Some(Edit::Key { before, .. }) => before,
            _ => current,
        };
        let (last, parents) = keys.split_last().expect("a key has a name");
        self.container(parents, json!({}))?[last] = value.clone();
        self.edits.push(Edit::Key {
            at: owned(keys),
            before,
            after: value,
            lasting,
        });
        Ok(())
    }

    pub fn add(&mut self, keys: &[&str], item: Value) -> Result<()> {
        self.add_item(keys, item, false)
    }

    pub fn add_lasting(&mut self, keys: &[&str], item: Value) -> Result<()> {
        self.add_item(keys, item, true)
    }

    pub fn add_hook(&mut self, keys: &[&str], hook: Value) -> Result<()> {
        let edit = Edit::Hook {
            at: owned(keys),
            hook: hook.clone(),
        };
        let earlier = self.take_earlier(|earlier| *earlier == edit);
        let groups = self.list(keys)?;
        let mut hooks = groups
            .iter()
            .filter_map(|group| group["hooks"].as_array())
            .flatten();
        if hooks.any(|found| same(found, &hook)) {
            self.edits.extend(earlier);
        } else {
            groups.push(json!({ "hooks": [hook] }));
            self.edits.push(edit);
        }
        Ok(())
    }

    /// The new value and all edits now in it. What earlier installs added and this one did not want is taken out.
    pub fn finish(mut self) -> (Value, Vec<Edit>) {
        let stays = |edit: &Edit| {
            matches!(
                edit,
                Edit::Container { .. }
                    | Edit::Key { lasting: true, .. }
                    | Edit::Item { lasting: true, .. }
            )
        };
        let (mut edits, unwanted): (Vec<_>, Vec<_>) = self.earlier.into_iter().partition(stays);
        undo(&mut self.value, &unwanted);
        edits.extend(self.edits);
        (self.value, edits)
    }

    fn add_item(&mut self, keys: &[&str], new: Value, lasting: bool) -> Result<()> {
        let edit = Edit::Item {
            at: owned(keys),
            item: new.clone(),
            lasting,
        };
        let earlier = self.take_earlier(
            |edit| matches!(edit, Edit::Item { at, item, .. } if at == keys && same(item, &new)),
        );
        let list = self.list(keys)?;
        match (list.iter().rposition(|found| same(found, &new)), earlier) {
            (Some(index), None) if list[index] == new => return Ok(()),
            (Some(_), Some(earlier)) if earlier == edit => {}
            (Some(index), Some(_)) => list[index] = new,
            _ => list.push(new),
        }
        self.edits.push(edit);
        Ok(())
    }

    fn take_earlier(&mut self, wanted: impl Fn(&Edit) -> bool) -> Option<Edit> {
        Some(self.earlier.remove(self.earlier.iter().position(wanted)?))
    }

    fn list(&mut self, keys: &[&str]) -> Result<&mut Vec<Value>> {
        Ok(self
            .container(keys, json!([]))?
            .as_array_mut()
            .expect("the container's kind was checked"))
    }

    /// The object or list at `keys`, of the same kind as `empty`, created if need be.
    fn container(&mut self, keys: &[&str], empty: Value) -> Result<&mut Value> {
        let mut here = &mut self.value;
        for (index, key) in keys.iter().enumerate() {
            let (path, wanted) = (
                &keys[..=index],
                if index + 1 == keys.len() {
                    empty.clone()
                } else {
                    json!({})
                },
            );
            here = &mut here[key];
            if here.is_null() {
                *here = wanted;
                self.edits.push(Edit::Container { at: owned(path) });
            } else if std::mem::discriminant(here) != std::mem::discriminant(&wanted) {
                let kind = if wanted.is_array() {
                    "a list"
                } else {
                    "a set of keys"
                };
                let message = format!("In {}, {} is not {kind}.", self.name, path.join("."));
                return Err(Error::new(
                    Code::ConfigInvalid,
                    message,
                    "Mend that file, then try again.",
                ));
            }
        }
        Ok(here)
    }
}

/// Takes the edits back, leaving whatever the user has since replaced or added.
pub fn undo(value: &mut Value, edits: &[Edit]) {
    for edit in edits.iter().rev() {
        edit.undo(value);
    }
}

impl Edit {
    fn undo(&self, root: &mut Value) -> Option<()> {
        match self {
            Self::Container { at } => {
                let found = find(root, at)?;
                (*found == json!({}) || *found == json!([])).then(|| remove(root, at))?
            }
            Self::Key {
                at, before, after, ..
            } => {
                let current = find(root, at).filter(|current| same(current, after))?;
                let Some(before) = before else {
                    return remove(root, at);
                };
                restore(current, before, after);
                Some(())
            }
            Self::Item { at, item, .. } => {
                let list = find(root, at)?.as_array_mut()?;
                list.iter()
                    .rposition(|found| same(found, item))
                    .map(|index| drop(list.remove(index)))
            }
            Self::Hook { at, hook } => {
                find(root, at)?.as_array_mut()?.retain_mut(|group| {
                    let Some(hooks) = group.get_mut("hooks").and_then(Value::as_array_mut) else {
                        return true;
                    };
                    let removed = hooks.extract_if(.., |found| same(found, hook)).count();
                    removed == 0 || !hooks.is_empty()
                });
                Some(())
            }
        }
    }
}

/// Puts `before` back, except in the keys that changed after we wrote `after`.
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

/// An entry whose time-out or arguments the user tuned is still the same entry: it is known by its command.
fn same(one: &Value, other: &Value) -> bool {
    let alone = |value: &Value| value.pointer("/insert/1").is_none();
    let agree = |place: &&str| {
        one.pointer(place)
            .is_some_and(|command| other.pointer(place) == Some(command))
    };
    one == other
        || (alone(one)
            && alone(other)
            && [
                "/command",
                "/command/0",
                "/config/command",
                "/insert/0/config/command",
            ]
            .iter()
            .any(agree))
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

fn owned(keys: &[&str]) -> Keys {
    keys.iter().map(ToString::to_string).collect()
}
