//! Finds what a `$ref` refers to.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::vocabulary::{self, Draft, Holds};
use super::{Files, uri};
use crate::error::{Error, nearest_name};
use crate::formats::json_schema::report::Place;
use crate::limits::Budget;

/// The identifiers and anchors in all of a schema's files.
pub(super) struct References<'a> {
    roots: Vec<Place<'a>>,
    files: &'a Files,
    /// The address of each schema that has one of its own.
    addresses: FxHashMap<(usize, u32), Rc<str>>,
    /// By address and anchor. The empty anchor names the schema at that address.
    named: FxHashMap<(Rc<str>, String), Place<'a>>,
    /// How many schemas have each dynamic anchor. `$recursiveAnchor` is the empty one.
    dynamic: FxHashMap<&'a str, usize>,
}

/// The reason and a way out.
pub(super) type Unresolved = (String, String);

impl<'a> References<'a> {
    pub fn new(roots: &[Place<'a>], files: &'a Files, budget: &Budget) -> Result<Self, Error> {
        let (addresses, named, dynamic) = Default::default();
        let mut references = Self { roots: roots.to_vec(), files, addresses, named, dynamic };
        for &root in roots {
            let base: Rc<str> = format!("file-{}:/schema", root.file).into();
            references.identify(root, base.clone());
            let mut stack = vec![(root, base, Draft::around(root.value))];
            while let Some((schema, base, draft)) = stack.pop() {
                budget.spend(20 + base.len())?;
                let draft = Draft::stated(schema.value).unwrap_or(draft);
                let base = references.note(schema, base, draft);
                for (name, value) in schema.value.members() {
                    let holds = match name {
                        "$defs" | "definitions" => Holds::Named,
                        _ => vocabulary::keyword(name).map_or(Holds::Data, |(holds, _)| holds),
                    };
                    let inner = vocabulary::subschemas(value, holds);
                    stack.extend(inner.map(|value| (schema.at(value), base.clone(), draft)));
                }
            }
        }
        Ok(references)
    }

    fn identify(&mut self, schema: Place<'a>, address: Rc<str>) {
        self.addresses.insert(schema.id(), address.clone());
        self.named.entry((address, String::new())).or_insert(schema);
    }

    /// Records a schema's names, and gives the base address for what is inside it.
    fn note(&mut self, schema: Place<'a>, mut base: Rc<str>, draft: Draft) -> Rc<str> {
        let text = |name| schema.value.get(name).and_then(|value| value.as_str());
        let id = text(if draft <= Draft::V4 { "id" } else { "$id" });
        let is_root = schema.id() == self.roots[schema.file].id();
        let id = id.filter(|_| is_root || !draft.reads_only_ref(schema.value));
        let (address, fragment) = uri::split_fragment(id.unwrap_or(""));
        if !address.is_empty() {
            let address: Rc<str> = uri::resolve(&base, address).into();
            if address != base {
                self.identify(schema, address.clone());
            }
            base = address;
        }
        let anchors = [Some(fragment), text("$anchor"), text("$dynamicAnchor")];
        for anchor in anchors.into_iter().flatten().filter(|anchor| !anchor.is_empty()) {
            self.named.entry((base.clone(), anchor.to_owned())).or_insert(schema);
        }
        if let Some(anchor) = dynamic_anchor(schema) {
            *self.dynamic.entry(anchor).or_default() += 1;
        }
        base
    }

    fn base(&self, schema: Place<'a>) -> Rc<str> {
        let mut outwards = std::iter::successors(Some(schema.value), |value| value.parent());
        let own = outwards.find_map(|value| self.addresses.get(&schema.at(value).id()));
        own.cloned().unwrap_or_default()
    }

    /// The outer error is that of a file that cannot be read.
    pub fn resolve(
        &self,
        schema: Place<'a>,
        reference: &str,
    ) -> Result<Result<Place<'a>, Unresolved>, Error> {
        let (address, fragment) = uri::split_fragment(reference);
        let absolute = uri::resolve(&self.base(schema), address);
        let resource = match self.named.get(&(absolute.into(), String::new())) {
            Some(&resource) => resource,
            None => match self.files.link(schema.file, address) {
                Some(file) => self.roots[file?],
                None => return Ok(Err(self.out_of_reach(address))),
            },
        };
        let fragment = uri::decode(fragment);
        // Generators scatter ids through a file, and still write pointers from its root.
        let root = address.is_empty().then(|| self.roots[schema.file]);
        let found = [resource].into_iter().chain(root).find_map(|resource| {
            let pointed = resource.value.follow(&fragment).map(|value| resource.at(value));
            pointed.or_else(|| self.named.get(&(self.base(resource), fragment.clone())).copied())
        });
        Ok(found.ok_or_else(|| {
            // Comparing the name with every definition, for every broken reference, is quadratic.
            const MOST_CANDIDATES: usize = 1_000;
            let nearest = fragment.rsplit_once('/').and_then(|(parent, name)| {
                let names = resource.value.follow(parent)?.members().map(|(name, _)| name);
                nearest_name(name, names.take(MOST_CANDIDATES))
            });
            let way_out = nearest.map_or("define it".into(), |name| format!("refer to {name:?}"));
            (format!("nothing is at {reference:?}"), way_out)
        }))
    }

    fn out_of_reach(&self, address: &str) -> Unresolved {
        let reason = if uri::has_scheme(address) {
            "is not in this schema, and the network is never used"
        } else if self.roots[0].source.path().is_none() {
            "is not in this schema, which was not read from a file"
        } else {
            "is not a file in the schema's folder or below it"
        };
        (format!("{address:?} {reason}"), "copy that schema into `$defs`".into())
    }

    /// Where a dynamic reference to `target` leads, if that does not depend on the path taken.
    pub fn dynamic(&self, target: Place<'a>, reference: &str) -> Result<Place<'a>, Unresolved> {
        let (_, anchor) = uri::split_fragment(reference);
        if dynamic_anchor(target) != Some(anchor) || self.dynamic.get(anchor) == Some(&1) {
            return Ok(target);
        }
        // Every path starts in the root, so the root's anchor is the outermost.
        let outermost = self.named.get(&(self.base(self.roots[0]), anchor.to_owned())).copied();
        outermost.filter(|&schema| dynamic_anchor(schema) == Some(anchor)).ok_or_else(|| {
            ("its target depends on the path that leads to it".into(), "use `$ref`".into())
        })
    }
}

fn dynamic_anchor(schema: Place<'_>) -> Option<&str> {
    let is_recursive = schema.value.get("$recursiveAnchor").and_then(|value| value.as_bool());
    let named = schema.value.get("$dynamicAnchor").and_then(|value| value.as_str());
    named.or((is_recursive == Some(true)).then_some(""))
}
