//! Gathers the statements into one table of names, and checks each use of a name.

use rustc_hash::FxHashMap;

use super::ast::{Body, Change, Definition, Item, Statement};
use super::reader::Reader;
use super::{library, syntax_error};
use crate::error::{Error, ErrorKind, Warning, abridged, nearest_name};
use crate::formats::MOST_FINDINGS;
use crate::json::Document;
use crate::regular::Syntax;
use crate::source::Span;

/// A rule, a template or a terminal.
#[derive(Default)]
pub(super) struct Symbol<'c> {
    pub name: &'c str,
    pub span: Span,
    /// The position of each of a template's parameters.
    pub parameters: FxHashMap<&'c str, usize>,
    /// The alternatives; none for a name that is only declared.
    pub bodies: Vec<Body>,
    /// Whether the rule is a terminal that ends at its first match, after its `suffix`.
    pub lazy: bool,
    pub suffix: Option<Body>,
}

impl Symbol<'_> {
    pub fn is_terminal(&self) -> bool {
        self.lazy || !self.name.contains(|letter: char| letter.is_ascii_lowercase())
    }

    /// Every item that the definition holds.
    pub fn items(&self) -> impl Iterator<Item = usize> + '_ {
        self.bodies.iter().chain(&self.suffix).cloned().flatten()
    }
}

#[derive(Default)]
pub(super) struct Symbols<'c> {
    pub list: Vec<Symbol<'c>>,
    pub by_name: FxHashMap<&'c str, usize>,
    /// What `%ignore` names, as one more terminal.
    pub ignored: Option<usize>,
    /// Whether ignored text is one match of that terminal, and not any number.
    pub ignore_once: bool,
}

impl<'c> Symbols<'c> {
    pub fn gather(
        reader: &mut Reader<'_, 'c>,
        mut statements: Vec<Statement>,
        documents: &[Document],
    ) -> Result<Self, Error> {
        // An import counts wherever it stands, so `%extend` may come before it.
        statements.sort_by_key(|statement| !matches!(statement, Statement::Import(..)));
        let mut symbols = Self::default();
        for statement in statements {
            match statement {
                Statement::Define(change, definition) => symbols.define(reader, change, definition),
                Statement::Import(path, names) => symbols.import(reader, &path, &names)?,
                Statement::Options(document) => symbols.set_options(reader, &documents[document]),
                Statement::Declare(names) => {
                    for span in names {
                        symbols.add(reader, Symbol { span, ..Symbol::default() });
                    }
                }
                Statement::Ignore(body) => {
                    let ignored = *symbols.ignored.get_or_insert_with(|| {
                        let span = reader.items[body.end - 1].1;
                        symbols.list.push(Symbol { name: "IGNORED", span, ..Symbol::default() });
                        symbols.list.len() - 1
                    });
                    symbols.list[ignored].bodies.push(body);
                }
            }
        }
        for symbol in &symbols.list {
            symbol.items().try_for_each(|item| symbols.check_use(reader, symbol, item))?;
        }
        Ok(symbols)
    }

    /// Adds a symbol under the name at its span.
    fn add(&mut self, reader: &mut Reader<'_, 'c>, symbol: Symbol<'c>) {
        let name = reader.slice(symbol.span);
        if *self.by_name.entry(name).or_insert(self.list.len()) == self.list.len() {
            return self.list.push(Symbol { name, ..symbol });
        }
        let error =
            Error::new(ErrorKind::DuplicateRule, format!("`{}` is defined twice", abridged(name)))
                .with_help(
                    "start this line with `%extend` to add to it, or `%override` to replace it",
                );
        reader.context.report(symbol.span, error);
    }

    fn define(&mut self, reader: &mut Reader<'_, 'c>, change: Change, definition: Definition) {
        let Definition { name: span, parameters, attributes, body } = definition;
        let name = reader.slice(span);
        let mut symbol = Symbol { name, span, bodies: vec![body], ..Symbol::default() };
        for (attribute, value) in attributes {
            set_attribute(reader, &mut symbol, attribute, value);
        }
        for (position, &parameter) in parameters.iter().enumerate() {
            if symbol.is_terminal() {
                return reader
                    .context
                    .report(parameter, syntax_error("a terminal has no parameters"));
            }
            if symbol.parameters.insert(reader.slice(parameter), position).is_some() {
                return reader
                    .context
                    .report(parameter, syntax_error("this parameter is named twice"));
            }
        }
        match (change, self.by_name.get(name).map(|&index| &mut self.list[index])) {
            (Change::New, _) => self.add(reader, symbol),
            (Change::Override, Some(earlier)) => *earlier = symbol,
            (Change::Extend, Some(_)) if symbol.lazy => {
                let error = syntax_error("`%extend` cannot set `lazy` or `suffix`")
                    .with_help("they hold for the whole rule: set them where it is defined");
                reader.context.report(span, error);
            }
            (Change::Extend, Some(earlier)) if earlier.parameters == symbol.parameters => {
                earlier.bodies.append(&mut symbol.bodies);
            }
            (Change::Extend, Some(_)) => {
                reader.context.report(span, syntax_error("`%extend` must keep the parameters"));
            }
            (_, None) => {
                let message = format!("`{}` is not defined before this line", abridged(name));
                reader.context.report(span, Error::new(ErrorKind::UndefinedRule, message));
            }
        }
    }

    fn import(
        &mut self,
        reader: &mut Reader<'_, 'c>,
        path: &[Span],
        names: &[(Span, Span)],
    ) -> Result<(), Error> {
        let module = match *path {
            [only] => library::module(reader.slice(only)),
            _ => None,
        };
        let Some(module) = module else {
            let message = "only terminals of `common` and `unicode` can be imported";
            let help = "write `%import common.NAME`, or copy the definitions into this grammar";
            let span = path.first().copied().unwrap_or(names[0].0);
            reader
                .context
                .report(span, Error::new(ErrorKind::Unsupported, message).with_help(help));
            return Ok(());
        };
        for &(span, alias) in names {
            let name = reader.slice(span);
            let Some((_, pattern)) = module.iter().find(|&&(known, _)| known == name) else {
                let error = undefined(name, module.iter().map(|&(known, _)| known));
                reader.context.report(span, error);
                continue;
            };
            let node = reader.tree.parse(pattern, Syntax::Python, "", reader.context.budget)?;
            let earlier = self.by_name.get(reader.slice(alias)).map(|&index| &self.list[index]);
            let is_repeated = earlier.into_iter().flat_map(Symbol::items).any(
                |item| matches!(reader.items[item].0, Item::Pattern(earlier) if earlier == node),
            );
            if !is_repeated {
                let item = reader.add(Item::Pattern(node), span);
                let bodies = Vec::from_iter(Some(item..item + 1));
                self.add(reader, Symbol { span: alias, bodies, ..Symbol::default() });
            }
        }
        Ok(())
    }

    fn set_options(&mut self, reader: &mut Reader<'_, 'c>, options: &Document) {
        for (name, value) in options.root().members() {
            match (name, value.as_bool()) {
                ("ignore_once", Some(once)) => self.ignore_once = once,
                ("no_forcing" | "allow_initial_skip", _) | (_, Some(false)) => {}
                _ => {
                    let message = format!("the option `{}` is not supported", abridged(name));
                    reader
                        .context
                        .report(value.name_span(), Error::new(ErrorKind::Unsupported, message));
                }
            }
        }
    }

    fn check_use(
        &self,
        reader: &mut Reader<'_, 'c>,
        user: &Symbol<'_>,
        item: usize,
    ) -> Result<(), Error> {
        let (item, span) = &reader.items[item];
        let (span, is_named) = match *item {
            Item::Name => (*span, true),
            Item::Template(name, _) => (name, true),
            _ => (*span, false),
        };
        let name = reader.slice(span);
        let used = self.by_name.get(name).filter(|_| is_named).map(|&index| &self.list[index]);
        let error = match item {
            _ if reader.context.findings.errors.len() >= MOST_FINDINGS => return Ok(()),
            _ if is_named && used.is_none() && !user.parameters.contains_key(name) => {
                reader.context.budget.spend(self.list.len() * name.len().min(100))?;
                let error = undefined(name, self.list.iter().map(|symbol| symbol.name));
                match library::is_common(name) {
                    true => error.with_help(format!("add `%import common.{name}`")),
                    false => error,
                }
            }
            Item::And(_) | Item::Not(_) if !user.is_terminal() => {
                syntax_error("`&` and `~` can be used only in a terminal")
                    .with_help("a terminal's name is in upper case")
            }
            Item::Name if used.is_none_or(Symbol::is_terminal) => return Ok(()),
            Item::Name | Item::Template(..) | Item::Json(_) | Item::Token { .. }
                if user.is_terminal() =>
            {
                syntax_error(format!("a terminal cannot hold `{}`", abridged(name)))
                    .with_help("terminals and `%ignore` take strings, regexes and other terminals")
            }
            _ => return Ok(()),
        };
        reader.context.report(span, error);
        Ok(())
    }
}

pub(super) fn undefined<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let error =
        Error::new(ErrorKind::UndefinedRule, format!("`{}` is not defined", abridged(name)));
    match nearest_name(name, known) {
        Some(nearest) => error.with_help(format!("did you mean `{nearest}`?")),
        None => error,
    }
}

fn set_attribute(
    reader: &mut Reader<'_, '_>,
    symbol: &mut Symbol<'_>,
    span: Span,
    value: Option<Body>,
) {
    match reader.slice(span) {
        "capture" | "stop_capture" => {}
        "lazy" if value.is_none() => symbol.lazy = true,
        "lazy" => reader.context.report(span, syntax_error("`lazy` takes no value")),
        "suffix" if symbol.suffix.is_none() && value.as_ref().is_some_and(|it| !it.is_empty()) => {
            (symbol.lazy, symbol.suffix) = (true, value);
        }
        "suffix" => reader.context.report(span, syntax_error("a rule takes one `suffix=\"…\"`")),
        "temperature" => {
            let warning = Warning::new("ignored-attribute", "a mask cannot set the temperature");
            reader.context.warn(span, warning);
        }
        name => {
            let message = format!("the rule attribute `{}` is not supported", abridged(name));
            let help = "use `lazy` or `suffix=\"…\"` to end a text, and `{0,100}` to bound it";
            reader
                .context
                .report(span, Error::new(ErrorKind::Unsupported, message).with_help(help));
        }
    }
}
