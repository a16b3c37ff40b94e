//! Single JSON values, numbered so that equal values have equal ids.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Types;
use crate::json::{Decimal, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ConstantId(u32);

impl ConstantId {
    pub const NULL: Self = Self(0);
    pub const FALSE: Self = Self(1);
    pub const TRUE: Self = Self(2);
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Constant<'a> {
    Null,
    Bool(bool),
    Number(Decimal),
    String(&'a str),
    Array(Rc<[ConstantId]>),
    /// Names and values, in the order in which they were first written.
    Object(Rc<[(ConstantId, ConstantId)]>),
}

impl Constant<'_> {
    /// The names of `type` that the value answers to.
    pub fn types(&self) -> Types {
        match self {
            Self::Null => Types::NULL,
            Self::Bool(_) => Types::BOOLEAN,
            Self::Number(number) if number.is_integer() => Types::NUMBER.with(Types::INTEGER),
            Self::Number(_) => Types::NUMBER,
            Self::String(_) => Types::STRING,
            Self::Array(_) => Types::ARRAY,
            Self::Object(_) => Types::OBJECT,
        }
    }
}

pub(crate) struct Constants<'a> {
    list: Vec<Constant<'a>>,
    /// Objects are looked up with their members sorted.
    ids: FxHashMap<Constant<'a>, ConstantId>,
}

impl<'a> Constants<'a> {
    pub fn new() -> Self {
        let mut constants = Self { list: Vec::new(), ids: FxHashMap::default() };
        for constant in [Constant::Null, Constant::Bool(false), Constant::Bool(true)] {
            constants.add(constant);
        }
        constants
    }

    pub fn get(&self, id: ConstantId) -> &Constant<'a> {
        &self.list[id.0 as usize]
    }

    /// The text of a string; `None` for any other value.
    pub fn text(&self, id: ConstantId) -> Option<&'a str> {
        match *self.get(id) {
            Constant::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn add(&mut self, constant: Constant<'a>) -> ConstantId {
        let mut key = constant.clone();
        if let Constant::Object(members) = &mut key {
            Rc::make_mut(members).sort_unstable();
        }
        *self.ids.entry(key).or_insert_with(|| {
            self.list.push(constant);
            ConstantId(self.list.len() as u32 - 1)
        })
    }

    pub fn read(&mut self, root: Value<'a>) -> ConstantId {
        if let Some(text) = root.as_str() {
            return self.add(Constant::String(text));
        }
        let (mut order, mut stack) = (Vec::new(), vec![root]);
        while let Some(value) = stack.pop() {
            order.push(value);
            stack.extend(value.children());
        }
        // Backwards, each value comes right after its children, which are in written order.
        let mut done = Vec::new();
        for value in order.into_iter().rev() {
            let children = done.drain(done.len() - value.children().len()..);
            let constant = if value.is_object() {
                let names = value.members().map(|(name, _)| self.add(Constant::String(name)));
                Constant::Object(names.zip(children).collect())
            } else if value.is_array() {
                Constant::Array(children.collect())
            } else {
                drop(children);
                (value.as_str().map(Constant::String))
                    .or(value.as_number().cloned().map(Constant::Number))
                    .or(value.as_bool().map(Constant::Bool))
                    .unwrap_or(Constant::Null)
            };
            done.push(self.add(constant));
        }
        done[0]
    }
}
