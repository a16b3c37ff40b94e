//! Tags, and the nodes that choose among them.

use std::collections::BTreeMap;

use super::Lowering;
use super::node::Field;
use super::text::non_empty;
use crate::error::{Error, ErrorKind};
use crate::formats::dispatch;
use crate::grammar::{ExprId, Grammar, TokenSet};

/// The strings, or the one token, that end a tag.
pub(super) fn ends_of(tag: Field<'_>) -> Result<Vec<Field<'_>>, Error> {
    let end = tag.require("end")?;
    if end.value.is_array() { end.items() } else { Ok(vec![end]) }
}

/// A token's id or spelling.
fn token_set(field: Field<'_>) -> Result<TokenSet, Error> {
    match (field.value.as_str(), field.written().parse()) {
        (Some(name), _) => Ok(TokenSet::Named(name.to_owned())),
        (_, Ok(id)) => Ok(TokenSet::Ids(vec![(id, id)])),
        _ => Err(field.expected("a token's id or spelling")),
    }
}

impl Lowering<'_, '_> {
    pub fn tag(&mut self, node: Field<'_>, content: ExprId) -> Result<ExprId, Error> {
        let begin = self.delimiter(node.require("begin")?)?;
        let ends = ends_of(node)?.into_iter().map(|end| self.delimiter(end));
        let ends = ends.collect::<Result<Vec<_>, _>>()?;
        let end = self.grammar.choice(ends);
        Ok(self.grammar.sequence([begin, content, end]))
    }

    fn delimiter(&mut self, field: Field<'_>) -> Result<ExprId, Error> {
        if field.value.is_object() {
            self.token(field.require("token")?)
        } else {
            self.fixed_text(field)
        }
    }

    pub fn token(&mut self, field: Field<'_>) -> Result<ExprId, Error> {
        Ok(self.grammar.token(token_set(field)?, false, field.value.span()))
    }

    /// Any one token but the node's `exclude_tokens`, a token among `ends`, and `others`.
    pub fn other_token(
        &mut self,
        node: Field<'_>,
        ends: &[Field<'_>],
        others: &[Field<'_>],
    ) -> Result<ExprId, Error> {
        let mut fields = node.list("exclude_tokens")?;
        fields.extend(ends.iter().filter_map(|end| end.get("token")).chain(others.iter().copied()));
        let tokens = TokenSet::Union(fields.into_iter().map(token_set).collect::<Result<_, _>>()?);
        Ok(self.grammar.token(tokens, true, node.value.span()))
    }

    pub fn separated_tags(&mut self, node: Field<'_>, tags: &[ExprId]) -> Result<ExprId, Error> {
        let separator = self.fixed_text(node.require("separator")?)?;
        let tag = self.grammar.choice(tags.iter().copied());
        let tag = self.grammar.call_new("tag", node.value.span(), tag);
        let next = self.grammar.sequence([separator, tag]);
        let rest = self.grammar.repeat(next, 0, node.flag("stop_after_first", false)?.then_some(0));
        let all = self.grammar.sequence([tag, rest]);
        Ok(self.grammar.repeat(all, node.flag("at_least_one", false)?.into(), Some(1)))
    }

    pub fn triggered_tags(
        &mut self,
        node: Field<'_>,
        ends: &[Field<'_>],
        tags: &[ExprId],
    ) -> Result<ExprId, Error> {
        let triggers = node.require("triggers")?.items()?.into_iter().map(non_empty);
        let mut groups: BTreeMap<&str, Vec<ExprId>> =
            triggers.map(|trigger| Ok((trigger?, Vec::new()))).collect::<Result<_, Error>>()?;
        for (tag, &expr) in node.tags()?.into_iter().zip(tags) {
            let field = tag.require("begin")?;
            let begin = field.text()?;
            self.context.budget.spend(groups.len() * (1 + begin.len() / 32))?;
            let mut matching = groups.iter_mut().filter(|(trigger, _)| begin.starts_with(*trigger));
            let (Some((_, group)), None) = (matching.next(), matching.next()) else {
                return Err(
                    field.error(ErrorKind::Syntax, "exactly one trigger must be a prefix of this")
                );
            };
            group.push(expr);
        }
        let choose = |(trigger, group): (_, Vec<_>)| (trigger, self.grammar.choice(group));
        let cases: Vec<_> = groups.into_iter().map(choose).collect();
        let free = self.dispatch(node, ends, &cases, !node.flag("stop_after_first", false)?)?;
        self.with_first_tag(node, tags, free)
    }

    pub fn token_triggered_tags(
        &mut self,
        node: Field<'_>,
        ends: &[Field<'_>],
        tags: &[ExprId],
    ) -> Result<ExprId, Error> {
        let mut triggers = node.require("trigger_tokens")?.items()?;
        for tag in node.tags()? {
            triggers.push(tag.require("begin")?.require("token")?);
        }
        let other = self.other_token(node, ends, &triggers)?;
        let free = dispatch::tokens(
            &mut self.grammar,
            other,
            tags,
            !node.flag("stop_after_first", false)?,
        );
        self.with_first_tag(node, tags, free)
    }

    /// With `at_least_one`, no free text comes before the first tag.
    fn with_first_tag(
        &mut self,
        node: Field<'_>,
        tags: &[ExprId],
        free: ExprId,
    ) -> Result<ExprId, Error> {
        if !node.flag("at_least_one", false)? {
            return Ok(free);
        }
        let first = self.grammar.choice(tags.iter().copied());
        let rest = if node.flag("stop_after_first", false)? { Grammar::EMPTY } else { free };
        Ok(self.grammar.sequence([first, rest]))
    }

    pub fn text_rules(&mut self, node: Field<'_>, formats: &[ExprId]) -> Result<ExprId, Error> {
        let mut cases = BTreeMap::new();
        for ([trigger, _], &format) in node.rules()?.into_iter().zip(formats) {
            let head = self.fixed_text(trigger)?;
            if cases.insert(non_empty(trigger)?, self.grammar.sequence([head, format])).is_some() {
                return Err(trigger.error(ErrorKind::Syntax, "this trigger is given twice"));
            }
        }
        self.dispatch(node, &[], &Vec::from_iter(cases), node.flag("loop", true)?)
    }

    pub fn token_rules(&mut self, node: Field<'_>, formats: &[ExprId]) -> Result<ExprId, Error> {
        let triggers: Vec<_> = node.rules()?.into_iter().map(|[trigger, _]| trigger).collect();
        let mut cases = Vec::new();
        for (&trigger, &format) in triggers.iter().zip(formats) {
            let head = self.token(trigger)?;
            cases.push(self.grammar.sequence([head, format]));
        }
        let other = self.other_token(node, &[], &triggers)?;
        Ok(dispatch::tokens(&mut self.grammar, other, &cases, node.flag("loop", true)?))
    }
}
