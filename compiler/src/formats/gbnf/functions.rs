//! XGrammar's functions, such as `Token(1, 2)`. The grammars that XGrammar prints use them.

use std::collections::BTreeMap;

use super::builder::Builder;
use super::syntax_error;
use crate::error::{Error, abridged};
use crate::formats::dispatch;
use crate::formats::markers::Markers;
use crate::grammar::{Expr, ExprId, Grammar, Graph, TokenSet};
use crate::regular::{self, Anchoring, Pattern, Syntax};
use crate::source::Span;

#[derive(Clone, Copy)]
pub(super) enum Scalar {
    Word(Span),
    String(Span),
}

pub(super) struct Argument {
    pub name: Option<Span>,
    pub values: Vec<Scalar>,
    pub is_tuple: bool,
}

/// The arguments of one call.
struct Call<'a> {
    span: Span,
    positional: Vec<&'a Argument>,
    named: BTreeMap<&'a str, &'a Argument>,
}

impl Argument {
    fn single(&self) -> Result<Scalar, Error> {
        let value = self.values.first().filter(|_| !self.is_tuple);
        value.copied().ok_or_else(|| syntax_error("expected one value, found a tuple"))
    }
}

impl Builder<'_, '_> {
    pub fn function(&mut self, span: Span, arguments: &[Argument]) -> ExprId {
        self.evaluate(span, arguments).unwrap_or_else(|error| {
            self.report(span, error);
            let values = arguments.iter().flat_map(|argument| &argument.values);
            self.stand_in(values.map(|&(Scalar::Word(span) | Scalar::String(span))| span))
        })
    }

    fn evaluate(&mut self, span: Span, arguments: &[Argument]) -> Result<ExprId, Error> {
        let positional = arguments.iter().filter(|argument| argument.name.is_none()).collect();
        let named = arguments.iter().filter_map(|it| Some((self.slice(it.name?), it))).collect();
        let mut call = Call { span, positional, named };
        let function = self.slice(span);
        let expr = match function {
            "Regex" => self.regex(&mut call),
            "Substring" => self.substring(&call),
            "TagDispatch" => self.tag_dispatch(&mut call),
            "TokenTagDispatch" => self.token_dispatch(&mut call),
            _ if call.positional.is_empty() => {
                Err(syntax_error(format!("`{function}` needs a token id")))
            }
            _ => {
                let ids = call.positional.iter().map(|argument| self.id(argument.single()?));
                let ids = ids.collect::<Result<_, _>>()?;
                Ok(self.tokens(ids, function == "ExcludeToken", span))
            }
        }?;
        call.named.keys().next().map_or(Ok(expr), |unused| {
            Err(syntax_error(format!("`{function}` has no argument `{}`", abridged(unused))))
        })
    }

    fn regex(&mut self, call: &mut Call<'_>) -> Result<ExprId, Error> {
        let [pattern] = call.positional[..] else {
            return Err(syntax_error("`Regex` takes one pattern"));
        };
        let pattern = self.text_of(pattern.single()?)?;
        // Without flags, XGrammar's `.` matches a line break.
        let flags = call.named.remove("flags").map(|flags| self.text_of(flags.single()?));
        let flags = flags.transpose()?.unwrap_or_else(|| "s".into());
        if let Some(flag) = flags.chars().find(|&flag| !"isu".contains(flag)) {
            return Err(syntax_error(format!("`{flag}` is not a flag of `Regex`"))
                .with_help("it has `i`, `s` and `u`"));
        }
        let flags: String = ['i', 's']
            .iter()
            .filter(|&&flag| flags.contains(flag))
            .map(|flag| format!("(?{flag})"))
            .collect();
        let needs_escape: &[_] = &[(0, 0x1F), ('"'.into(), '"'.into()), ('\\'.into(), '\\'.into())];
        let barred = regular::class_of(if self.flag(call, "json_string", false)? {
            needs_escape
        } else {
            &[]
        });
        let spell = |grammar: &mut Grammar, ranges: &[(char, char)]| {
            let mut class = regular::class_of(&Vec::from_iter(
                ranges.iter().map(|it| (it.0.into(), it.1.into())),
            ));
            class.difference(&barred);
            grammar.chars(class.iter().map(|range| (range.start(), range.end())))
        };
        let budget = self.context.budget;
        Pattern::parse(&(flags + &pattern), Syntax::Regex, budget)?.to_expr(
            Anchoring::Full,
            &mut self.grammar,
            budget,
            spell,
        )
    }

    /// Any run of consecutive chunks. State `n + 1` lies after `n` of them.
    fn substring(&mut self, call: &Call<'_>) -> Result<ExprId, Error> {
        let mut edges = Vec::new();
        for (before, chunk) in (1..).zip(&call.positional) {
            let chunk = self.text_of(chunk.single()?)?;
            edges.extend([
                (0, Grammar::EMPTY, before),
                (before, self.grammar.literal(chunk), before + 1),
            ]);
        }
        let accepting = vec![true; call.positional.len() + 2];
        Ok(self.grammar.add(Expr::Graph(Box::new(Graph { accepting, edges }))))
    }

    fn tag_dispatch(&mut self, call: &mut Call<'_>) -> Result<ExprId, Error> {
        let mut cases = BTreeMap::new();
        for (trigger, rule) in self.cases(call)? {
            let trigger = self.text_of(trigger)?;
            let parts = [self.grammar.literal(&trigger), rule];
            if cases.insert(trigger, self.grammar.sequence(parts)).is_some() {
                return Err(syntax_error("a trigger is given twice"));
            }
        }
        let excluded =
            excludes(call).iter().map(|&text| self.text_of(text)).collect::<Result<Vec<_>, _>>()?;
        if cases.keys().chain(&excluded).any(String::is_empty) {
            return Err(syntax_error("a trigger or an excluded string is empty"));
        }
        let cases: Vec<_> = cases.iter().map(|(trigger, &expr)| (trigger.as_str(), expr)).collect();
        let excluded: Vec<_> = excluded.iter().map(String::as_str).collect();
        let loops = self.flag(call, "loop_after_dispatch", true)?;
        let only_text = Markers { vocabulary: None, budget: self.context.budget };
        dispatch::text(&mut self.grammar, &cases, &excluded, loops, call.span, only_text)
    }

    fn token_dispatch(&mut self, call: &mut Call<'_>) -> Result<ExprId, Error> {
        let mut barred =
            excludes(call).iter().map(|&id| self.id(id)).collect::<Result<Vec<_>, _>>()?;
        let mut cases = Vec::new();
        for (trigger, rule) in self.cases(call)? {
            let id = self.id(trigger)?;
            let parts = [self.tokens(vec![id], false, call.span), rule];
            barred.push(id);
            cases.push(self.grammar.sequence(parts));
        }
        let other = self.tokens(barred, true, call.span);
        let loops = self.flag(call, "loop_after_dispatch", true)?;
        Ok(dispatch::tokens(&mut self.grammar, other, &cases, loops))
    }

    fn cases(&mut self, call: &Call<'_>) -> Result<Vec<(Scalar, ExprId)>, Error> {
        let case = |argument: &&Argument| match argument.values[..] {
            [trigger, Scalar::Word(rule)] => Ok((trigger, self.reference(rule))),
            _ => Err(syntax_error("expected a pair of a trigger and a rule")),
        };
        call.positional.iter().map(case).collect()
    }

    fn tokens(&mut self, ids: Vec<u32>, negated: bool, span: Span) -> ExprId {
        let tokens = TokenSet::Ids(ids.into_iter().map(|id| (id, id)).collect());
        self.grammar.token(tokens, negated, span)
    }

    fn id(&self, value: Scalar) -> Result<u32, Error> {
        self.written(value).parse().map_err(|_| self.is_not(value, "a token id"))
    }

    fn flag(&self, call: &mut Call<'_>, name: &str, default: bool) -> Result<bool, Error> {
        let Some(argument) = call.named.remove(name) else { return Ok(default) };
        let value = argument.single()?;
        self.written(value).parse().map_err(|_| self.is_not(value, "`true` or `false`"))
    }

    fn text_of(&mut self, value: Scalar) -> Result<String, Error> {
        match value {
            Scalar::String(span) => Ok(self.decode_string(span)),
            Scalar::Word(_) => Err(self.is_not(value, "a string")),
        }
    }

    fn written(&self, (Scalar::Word(span) | Scalar::String(span)): Scalar) -> &str {
        self.slice(span)
    }

    fn is_not(&self, value: Scalar, what: &str) -> Error {
        syntax_error(format!("`{}` is not {what}", abridged(self.written(value))))
    }
}

fn excludes<'a>(call: &mut Call<'a>) -> &'a [Scalar] {
    call.named.remove("excludes").map_or(&[], |argument| &argument.values)
}
