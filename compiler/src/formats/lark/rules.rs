//! Lowers the rules: templates are instantiated, and ignored text is allowed around terminals.

use rustc_hash::FxHashMap;

use super::ast::{Body, Item};
use super::reader::Reader;
use super::symbols::{Symbols, undefined};
use super::{start_name, syntax_error, terminals};
use crate::error::{Error, ErrorKind, abridged};
use crate::formats::json_schema;
use crate::grammar::{Expr, ExprId, Grammar, RuleId};
use crate::json::Document;
use crate::regular::NodeId;
use crate::source::Span;

/// What an item stands for. Equal arguments are equal values, so a recursive template ends.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Value {
    Expr(ExprId),
    /// A template that has not been given its arguments, as an index into the symbols.
    Template(usize),
}

/// A symbol with its arguments.
type Instance = (usize, Vec<Value>);

struct Lowering<'l, 'r, 'c> {
    reader: &'l mut Reader<'r, 'c>,
    symbols: &'l Symbols<'c>,
    documents: &'l [Document],
    terminal_nodes: Vec<Option<NodeId>>,
    grammar: Grammar,
    /// What may stand before each terminal, and at the end.
    ignored: ExprId,
    calls: FxHashMap<Instance, ExprId>,
    /// Strings, regexes, tokens and schemas, by how they are written. Imported patterns are
    /// written as their names, which two modules may share, so a pattern's node counts too.
    literals: FxHashMap<(&'c str, Option<NodeId>), ExprId>,
    /// Rules that have been called and have no body yet, with their depth among templates.
    unbuilt: Vec<(RuleId, Instance, usize)>,
    depth: usize,
}

pub(super) fn lower<'c>(
    reader: &mut Reader<'_, 'c>,
    symbols: &Symbols<'c>,
    documents: &[Document],
) -> Result<Grammar, Error> {
    let mut lowering = Lowering {
        terminal_nodes: terminals::resolve(reader, symbols)?,
        reader,
        symbols,
        documents,
        grammar: Grammar::default(),
        ignored: Grammar::EMPTY,
        calls: FxHashMap::default(),
        literals: FxHashMap::default(),
        unbuilt: Vec::new(),
        depth: 0,
    };
    if let Some(ignored) = symbols.ignored {
        let once = lowering.call((ignored, Vec::new()), symbols.list[ignored].span)?;
        let repeated = lowering.grammar.repeat(once, 0, symbols.ignore_once.then_some(1));
        lowering.ignored =
            lowering.grammar.call_new("%ignore", symbols.list[ignored].span, repeated);
    }
    for (index, symbol) in symbols.list.iter().enumerate() {
        if !symbol.is_terminal() && symbol.parameters.is_empty() && !symbol.bodies.is_empty() {
            lowering.call((index, Vec::new()), symbol.span)?;
        }
    }
    lowering.choose_start()?;
    while let Some((rule, (symbol, arguments), depth)) = lowering.unbuilt.pop() {
        lowering.depth = depth;
        let bodies = symbols.list[symbol].bodies.iter();
        let bodies = bodies.map(|body| lowering.body(symbol, &arguments, body));
        let bodies = bodies.collect::<Result<Vec<_>, _>>()?;
        let body = lowering.grammar.choice(bodies);
        lowering.grammar.define(rule, body);
    }
    Ok(lowering.grammar)
}

impl Lowering<'_, '_, '_> {
    fn choose_start(&mut self) -> Result<(), Error> {
        let name = start_name(self.reader.context);
        let symbols = &self.symbols.list;
        let Some(&index) = self.symbols.by_name.get(name) else {
            let first = symbols.iter().find(|symbol| !symbol.is_terminal()).or(symbols.first());
            let mut error = undefined(name, symbols.iter().map(|symbol| symbol.name));
            if error.help().is_none() {
                error = error
                    .with_help("define this start rule, or choose another with the option `start`");
            }
            self.reader.context.report(first.map(|symbol| symbol.span).unwrap_or_default(), error);
            return Ok(());
        };
        let span = symbols[index].span;
        let start = self.call((index, Vec::new()), span)?;
        let body = self.grammar.sequence([start, self.ignored]);
        self.grammar.start = match *self.grammar.expr(body) {
            Expr::Rule(rule) => rule,
            _ => self.grammar.add_rule(name, span, body),
        };
        Ok(())
    }

    fn fault(&mut self, span: Span, error: Error) -> ExprId {
        self.reader.context.report(span, error);
        Grammar::NOTHING
    }

    /// The use of a symbol at `span`.
    fn call(&mut self, instance: Instance, span: Span) -> Result<ExprId, Error> {
        if let Some(&call) = self.calls.get(&instance) {
            return Ok(call);
        }
        let symbol = &self.symbols.list[instance.0];
        let name = abridged(symbol.name);
        let (wanted, given) = (symbol.parameters.len(), instance.1.len());
        let call = if wanted != given {
            self.fault(
                span,
                syntax_error(format!("`{name}` takes {wanted} arguments, not {given}")),
            )
        } else if let Some(node) = self.terminal_nodes[instance.0] {
            self.terminal(symbol.name, symbol.span, node)?
        } else if symbol.is_terminal() || symbol.bodies.is_empty() {
            let comes = if symbol.bodies.is_empty() { "comes" } else { "holds a name that comes" };
            let message = format!(
                "`{name}` {comes} from `%declare`: code outside the grammar makes it, as for \
                 indentation, which no context-free grammar can express"
            );
            self.fault(span, Error::new(ErrorKind::Unsupported, message))
        } else {
            let depth = if given == 0 { 0 } else { self.depth + 1 };
            let source = self.reader.context.source;
            self.reader
                .context
                .budget
                .check_nesting(depth)
                .map_err(|it| it.at(source.locate(span)))?;
            let rule = self.grammar.declare(name, symbol.span);
            self.unbuilt.push((rule, instance.clone(), depth));
            self.grammar.call(rule)
        };
        self.calls.insert(instance, call);
        Ok(call)
    }

    fn terminal(&mut self, name: &str, span: Span, node: NodeId) -> Result<ExprId, Error> {
        let context = &self.reader.context;
        match terminals::lower(&mut self.reader.tree, node, &mut self.grammar, context.budget) {
            Ok(body) => {
                let call = self.grammar.call_new(abridged(name), span, body);
                Ok(self.grammar.sequence([self.ignored, call]))
            }
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(self.fault(span, error)),
            Err(error) => Err(error.at(context.source.locate(span))),
        }
    }

    fn body(&mut self, symbol: usize, arguments: &[Value], body: &Body) -> Result<ExprId, Error> {
        // What an item costs and occupies, each time that a template repeats it.
        const STEPS_PER_ITEM: usize = 20;
        const BYTES_PER_ITEM: usize = 160;
        let budget = self.reader.context.budget;
        budget.spend(body.len() * STEPS_PER_ITEM)?;
        budget.check_memory(self.grammar.exprs.len() * BYTES_PER_ITEM)?;

        let symbols = self.symbols;
        let named = |name: &str| match symbols.list[symbol].parameters.get(name) {
            Some(&position) => arguments[position],
            None => Value::Template(symbols.by_name[name]),
        };
        let mut values: Vec<Value> = Vec::with_capacity(body.len());
        for id in body.clone() {
            let (ref item, span) = self.reader.items[id];
            let of =
                |items: &[usize]| Vec::from_iter(items.iter().map(|it| values[it - body.start]));
            let expr = match *item {
                Item::Name => match named(self.reader.slice(span)) {
                    Value::Template(index) if symbols.list[index].parameters.is_empty() => {
                        self.call((index, Vec::new()), span)?
                    }
                    value => {
                        values.push(value);
                        continue;
                    }
                },
                Item::Template(name, ref items) => match named(self.reader.slice(name)) {
                    Value::Template(index) => self.call((index, of(items)), span)?,
                    Value::Expr(_) => self.fault(name, syntax_error("this is not a template")),
                },
                Item::Sequence(ref items) => {
                    let items = self.exprs(&of(items), span)?;
                    self.grammar.sequence(items)
                }
                Item::Choice(ref items) => {
                    let items = self.exprs(&of(items), span)?;
                    self.grammar.choice(items)
                }
                Item::Repeat(item, (min, max)) => {
                    let item = self.exprs(&of(&[item]), span)?[0];
                    self.grammar.repeat(item, min, max)
                }
                _ => self.literal(id)?,
            };
            values.push(Value::Expr(expr));
        }
        Ok(self.exprs(&values[values.len() - 1..], self.reader.items[body.end - 1].1)?[0])
    }

    /// Values that stand in an expression, where a template lacks its arguments.
    fn exprs(&mut self, values: &[Value], span: Span) -> Result<Vec<ExprId>, Error> {
        let expr = |&value| match value {
            Value::Expr(expr) => Ok(expr),
            Value::Template(index) => self.call((index, Vec::new()), span),
        };
        values.iter().map(expr).collect()
    }

    fn literal(&mut self, id: usize) -> Result<ExprId, Error> {
        let (ref item, span) = self.reader.items[id];
        let written = self.reader.slice(span);
        self.reader.context.budget.spend(written.len() / 16)?;
        let pattern = if let Item::Pattern(node) = *item { Some(node) } else { None };
        if let Some(&expr) = self.literals.get(&(written, pattern)) {
            return Ok(expr);
        }
        let expr = if let Some(node) = pattern {
            self.terminal(written, span, node)?
        } else {
            let bare = match *item {
                Item::Text(ref text) => self.grammar.literal(text),
                Item::Token { ref tokens, negated } => {
                    self.grammar.token(tokens.clone(), negated, span)
                }
                Item::Json(document) => {
                    let schema = self.documents[document].root();
                    json_schema::lower(self.reader.context, &mut self.grammar, schema)?
                }
                _ => unreachable!("`&` and `~` outside terminals have been reported"),
            };
            self.grammar.sequence([self.ignored, bare])
        };
        self.literals.insert((written, pattern), expr);
        Ok(expr)
    }
}
