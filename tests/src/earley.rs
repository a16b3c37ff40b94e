//! The definition of a mask, as a textbook Earley recogniser.
//!
//! Once unproductive rules are gone every item can be completed, so a prefix is viable exactly
//! when its last item set is not empty.

use std::collections::{BTreeMap, BTreeSet};

use cfgzip::Token;

use crate::grammar::{Expr, Grammar, TokenName};

#[derive(Clone, Debug)]
enum Symbol {
    Rule(usize),
    /// One character between two UTF-8 encodings, both included.
    Char(Vec<u8>, Vec<u8>),
    /// One of these tokens, read as a letter.
    Letter(Vec<u32>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Item {
    rule: usize,
    alternative: usize,
    dot: usize,
    origin: usize,
    /// How many bytes of the character after the dot have been read.
    partial: usize,
}

impl Item {
    fn advanced(self) -> Self {
        Self { dot: self.dot + 1, partial: 0, ..self }
    }
}

#[derive(Clone, Debug, Default)]
struct ItemSet {
    items: BTreeSet<Item>,
    /// For each rule, the items whose dot is before it.
    waiting: BTreeMap<usize, Vec<Item>>,
    /// The last byte that led here.
    byte: u8,
}

/// A grammar, a vocabulary, and the prefix read so far.
#[derive(Clone, Debug)]
pub struct Earley {
    /// For each rule, its productive alternatives.
    rules: Vec<Vec<Vec<Symbol>>>,
    tokens: Vec<Token>,
    sets: Vec<ItemSet>,
}

impl Earley {
    /// `None` if the language is empty. Negated terminals do not match `stop_ids`.
    pub fn new(grammar: &Grammar, tokens: &[Token], stop_ids: &[u32]) -> Option<Self> {
        let mut lowering = Lowering { rules: vec![Vec::new(); grammar.0.len()], tokens, stop_ids };
        for (rule, body) in grammar.0.iter().enumerate() {
            lowering.rules[rule] = vec![vec![lowering.symbol(body)]];
        }
        let rules = productive(lowering.rules);
        rules[0].first()?;
        let mut earley = Self { rules, tokens: tokens.to_vec(), sets: Vec::new() };
        earley.close(vec![Item { rule: 0, alternative: 0, dot: 0, origin: 0, partial: 0 }], 0);
        Some(earley)
    }

    /// A mark for [`rewind`](Self::rewind).
    pub fn position(&self) -> usize {
        self.sets.len()
    }

    /// Forgets what was read after `position`.
    pub fn rewind(&mut self, position: usize) {
        self.sets.truncate(position);
    }

    /// Whether the prefix is a string of the language.
    pub fn is_complete(&self) -> bool {
        self.items().any(|item| item.rule == 0 && item.origin == 0 && self.next(item).is_none())
    }

    /// Whether a token terminal can come next.
    pub fn expects_letter(&self) -> bool {
        self.items().any(|item| matches!(self.next(item), Some(Symbol::Letter(_))))
    }

    /// Whether `byte` can come next.
    pub fn expects_byte(&self, byte: u8) -> bool {
        !self.scan(byte).is_empty()
    }

    /// Reads `bytes` if the prefix stays viable, and otherwise changes nothing.
    pub fn read_bytes(&mut self, bytes: &[u8]) -> bool {
        self.read(bytes, Vec::new())
    }

    /// Reads a token, both as its bytes and as its letter, if the prefix stays viable.
    pub fn read_token(&mut self, id: u32) -> bool {
        let names = |item: &Item| matches!(self.next(*item), Some(Symbol::Letter(ids)) if ids.contains(&id));
        let as_letter: Vec<_> = self.items().filter(names).map(Item::advanced).collect();
        match self.tokens.get(id as usize) {
            Some(Token::Text(bytes)) if !bytes.is_empty() => self.read(&bytes.clone(), as_letter),
            _ if as_letter.is_empty() => false,
            _ => {
                self.close(as_letter, 0);
                true
            }
        }
    }

    /// Reads `bytes`; `others` join the item set after the last one.
    fn read(&mut self, bytes: &[u8], mut others: Vec<Item>) -> bool {
        let before = self.position();
        for (at, &byte) in bytes.iter().enumerate() {
            let mut seeds = self.scan(byte);
            if at + 1 == bytes.len() {
                seeds.append(&mut others);
            }
            self.close(seeds, byte);
        }
        let viable = self.items().next().is_some();
        if !viable {
            self.rewind(before);
        }
        viable
    }

    fn items(&self) -> impl Iterator<Item = Item> + '_ {
        self.sets[self.sets.len() - 1].items.iter().copied()
    }

    fn next(&self, item: Item) -> Option<&Symbol> {
        self.rules[item.rule][item.alternative].get(item.dot)
    }

    fn scan(&self, byte: u8) -> Vec<Item> {
        let step = |item: Item| {
            let Some(Symbol::Char(low, high)) = self.next(item) else { return None };
            let earlier = self.sets[self.sets.len() - item.partial..].iter().map(|set| set.byte);
            let read: Vec<u8> = earlier.chain([byte]).collect();
            // UTF-8 keeps the order of characters, so comparing the beginnings is enough.
            if !low.iter().take(read.len()).le(&read) || !high.iter().take(read.len()).ge(&read) {
                return None;
            }
            match str::from_utf8(&read) {
                Ok(_) => Some(item.advanced()),
                Err(error) if error.error_len().is_some() => None,
                Err(_) => Some(Item { partial: read.len(), ..item }),
            }
        };
        self.items().filter_map(step).collect()
    }

    /// Adds the item set that `todo` predicts and completes.
    fn close(&mut self, mut todo: Vec<Item>, byte: u8) {
        let here = self.sets.len();
        let mut set = ItemSet { byte, ..ItemSet::default() };
        let mut matched_nothing = BTreeSet::new();
        while let Some(item) = todo.pop() {
            if !set.items.insert(item) {
                continue;
            }
            match self.next(item) {
                Some(&Symbol::Rule(rule)) => {
                    set.waiting.entry(rule).or_default().push(item);
                    let start =
                        |alternative| Item { rule, alternative, dot: 0, origin: here, partial: 0 };
                    todo.extend((0..self.rules[rule].len()).map(start));
                    if matched_nothing.contains(&rule) {
                        todo.push(item.advanced());
                    }
                }
                Some(_) => {}
                None => {
                    if item.origin == here {
                        matched_nothing.insert(item.rule);
                    }
                    let callers =
                        self.sets.get(item.origin).unwrap_or(&set).waiting.get(&item.rule);
                    todo.extend(callers.into_iter().flatten().map(|caller| caller.advanced()));
                }
            }
        }
        self.sets.push(set);
    }
}

/// Rewrites expressions as plain rules.
struct Lowering<'a> {
    rules: Vec<Vec<Vec<Symbol>>>,
    tokens: &'a [Token],
    stop_ids: &'a [u32],
}

impl Lowering<'_> {
    fn rule(&mut self, alternatives: Vec<Vec<Symbol>>) -> Symbol {
        self.rules.push(alternatives);
        Symbol::Rule(self.rules.len() - 1)
    }

    fn symbol(&mut self, expr: &Expr) -> Symbol {
        let between = |low: char, high: char| {
            Symbol::Char(low.to_string().into_bytes(), high.to_string().into_bytes())
        };
        let alternatives = match expr {
            Expr::Rule(rule) => return Symbol::Rule(*rule),
            Expr::Literal(text) => vec![text.chars().map(|one| between(one, one)).collect()],
            Expr::Class { ranges, negated } => {
                let ranges = if *negated { complement(ranges) } else { ranges.clone() };
                ranges.into_iter().map(|(low, high)| vec![between(low, high)]).collect()
            }
            Expr::Token { name, negated } => vec![vec![Symbol::Letter(self.ids(name, *negated))]],
            Expr::Sequence(items) => vec![items.iter().map(|item| self.symbol(item)).collect()],
            Expr::Choice(items) => items.iter().map(|item| vec![self.symbol(item)]).collect(),
            Expr::Repeat(item, min, max) => {
                let item = self.symbol(item);
                let more = match max {
                    None => {
                        let itself = Symbol::Rule(self.rules.len());
                        self.rule(vec![vec![], vec![itself, item.clone()]])
                    }
                    Some(max) => (*min..*max).fold(self.rule(vec![vec![]]), |fewer, _| {
                        self.rule(vec![vec![], vec![item.clone(), fewer]])
                    }),
                };
                vec![[vec![item; *min], vec![more]].concat()]
            }
        };
        self.rule(alternatives)
    }

    fn ids(&self, name: &TokenName, negated: bool) -> Vec<u32> {
        let all = (0..).zip(self.tokens);
        let equal_to = |wanted: Token| -> Vec<u32> {
            all.clone().filter(|(_, token)| **token == wanted).map(|(id, _)| id).collect()
        };
        let named = match name {
            TokenName::Ids(from, to) => (*from..=*to).collect(),
            TokenName::Spelling(spelling) => {
                let special = equal_to(Token::Special(spelling.clone().into()));
                if special.is_empty() {
                    equal_to(Token::Text(spelling.clone().into()))
                } else {
                    special
                }
            }
        };
        if !negated {
            return named;
        }
        let used = all.filter(|(_, token)| **token != Token::Unused).map(|(id, _)| id);
        used.filter(|id| !named.contains(id) && !self.stop_ids.contains(id)).collect()
    }
}

fn complement(ranges: &[(char, char)]) -> Vec<(char, char)> {
    let cut = |pieces: Vec<(char, char)>, &(from, to): &(char, char)| {
        let (below, above) = (('\0'..from).next_back(), (to..=char::MAX).nth(1));
        let sides = |(low, high): (char, char)| {
            [below.map(|below| (low, high.min(below))), above.map(|above| (low.max(above), high))]
        };
        pieces.into_iter().flat_map(sides).flatten().filter(|(low, high)| low <= high).collect()
    };
    ranges.iter().fold(vec![('\0', char::MAX)], cut)
}

/// Drops the alternatives that match no string.
fn productive(mut rules: Vec<Vec<Vec<Symbol>>>) -> Vec<Vec<Vec<Symbol>>> {
    let mut known = vec![false; rules.len()];
    let matches = |alternative: &[Symbol], known: &[bool]| {
        alternative.iter().all(|symbol| match symbol {
            Symbol::Rule(rule) => known[*rule],
            Symbol::Char(..) => true,
            Symbol::Letter(ids) => !ids.is_empty(),
        })
    };
    while let Some(rule) = (0..rules.len())
        .find(|&rule| !known[rule] && rules[rule].iter().any(|one| matches(one, &known)))
    {
        known[rule] = true;
    }
    for alternatives in &mut rules {
        alternatives.retain(|alternative| matches(alternative, &known));
    }
    rules
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(text: &str) -> Expr {
        Expr::Literal(text.into())
    }

    fn earley(rules: Vec<Expr>) -> Option<Earley> {
        let tokens = [Token::Text("ab".into()), Token::Special("<s>".into()), Token::Unused];
        Earley::new(&Grammar(rules), &tokens, &[])
    }

    #[test]
    fn balanced_brackets_agree_with_counting() {
        let nested = Expr::Sequence(vec![text("a"), Expr::Rule(0), text("b")]);
        let twice = Expr::Sequence(vec![Expr::Rule(0), Expr::Rule(0)]);
        let start = earley(vec![Expr::Choice(vec![text(""), nested, twice])]).unwrap();
        for bits in 0..1 << 8 {
            let (mut earley, mut depth) = (start.clone(), 0);
            for opens in (0..8).map(|at| bits >> at & 1 == 1) {
                let viable = opens || depth > 0;
                assert_eq!(earley.read_bytes(if opens { b"a" } else { b"b" }), viable);
                depth = if opens { depth + 1 } else { (depth - 1).max(0) };
                assert_eq!(earley.is_complete(), depth == 0);
            }
        }
    }

    #[test]
    fn an_unproductive_rule_makes_no_prefix_viable() {
        let endless = Expr::Sequence(vec![text("a"), Expr::Rule(1)]);
        assert!(earley(vec![Expr::Rule(1), endless.clone()]).is_none());
        let earley = earley(vec![Expr::Choice(vec![text("b"), Expr::Rule(1)]), endless]).unwrap();
        assert!(earley.expects_byte(b'b') && !earley.expects_byte(b'a'));
    }

    #[test]
    fn a_class_matches_the_encodings_of_its_characters_only() {
        let ranges = vec![('\u{E9}', '\u{800}'), ('\0', 'a')];
        let start = earley(vec![Expr::Class { ranges, negated: true }]).unwrap();
        let viable: [&[u8]; 5] = [b"b", b"\xC3\xA8", b"\xE0\xA0", b"\xED\x9F\xBF", b"\xF4\x8F"];
        let dead: [&[u8]; 7] =
            [b"a", b"\xC3\xA9", b"\xC4", b"\xE0\xA0\x80", b"\xED\xA0", b"\xF4\x90", b"\xC1"];
        assert!(viable.iter().all(|bytes| start.clone().read_bytes(bytes)));
        assert!(dead.iter().all(|bytes| !start.clone().read_bytes(bytes)));
    }

    #[test]
    fn a_token_is_read_both_ways() {
        let letter = Expr::Token { name: TokenName::Spelling("<s>".into()), negated: true };
        let as_letter = Expr::Sequence(vec![letter, text("x")]);
        let mut earley = earley(vec![Expr::Choice(vec![as_letter, text("aby")])]).unwrap();
        assert!(!earley.read_token(1) && !earley.read_token(2) && earley.read_token(0));
        assert!(earley.expects_byte(b'x') && earley.expects_byte(b'y'));
    }
}
