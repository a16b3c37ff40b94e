//! Pieces: the texts of a terminal that lead from one boundary to another.

use rustc_hash::FxHashMap;

use super::alphabet::Alphabet;
use super::lexicon::{Kind, Lexicon};
use super::starts::{class, starting_with};
use crate::automaton::nullable_exprs;
use crate::dfa::{Dfa, Nfa};
use crate::error::Error;
use crate::grammar::{Expr, ExprId, Grammar, Graph};
use crate::limits::{Budget, exceeded};

/// Equal pieces of one terminal are equal values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Piece {
    /// Every text of the terminal but the empty one. It keeps its shape, so its counts stay cheap.
    Whole(u32),
    /// The number of a minimal automaton over letters. Ignored text has no terminal.
    Part(Option<u32>, u32),
    Expr(ExprId),
}

impl Piece {
    /// Whether the two can be [joined](Pieces::union).
    pub fn is_akin(self, other: Self) -> bool {
        matches!((self, other), (Self::Part(a, _), Self::Part(b, _)) if a == b)
    }
}

pub(super) struct Pieces<'a> {
    pub grammar: &'a mut Grammar,
    lexicon: &'a Lexicon<'a>,
    budget: &'a Budget,
    nullable: Vec<bool>,
    languages: Vec<Dfa>,
    numbers: FxHashMap<Dfa, u32>,
    edge_count: usize,
    /// The language of each terminal that has been needed as one.
    wholes: FxHashMap<u32, u32>,
    unions: FxHashMap<Vec<Piece>, Piece>,
    exprs: FxHashMap<Piece, ExprId>,
    /// The expression for a set of letters, and whether it is in a large automaton.
    spellings: FxHashMap<(Vec<(u32, u32)>, bool), ExprId>,
    beyond_ascii: FxHashMap<Vec<(char, char)>, ExprId>,
}

impl<'a> Pieces<'a> {
    pub fn new(
        grammar: &'a mut Grammar,
        lexicon: &'a Lexicon<'a>,
        budget: &'a Budget,
    ) -> Result<Self, Error> {
        Ok(Self {
            nullable: nullable_exprs(grammar, |_| false, budget)?,
            grammar,
            lexicon,
            budget,
            languages: Vec::new(),
            numbers: FxHashMap::default(),
            edge_count: 0,
            wholes: FxHashMap::default(),
            unions: FxHashMap::default(),
            exprs: FxHashMap::default(),
            spellings: FxHashMap::default(),
            beyond_ascii: FxHashMap::default(),
        })
    }

    /// Whether a terminal has a match that is not empty, and whether it has the empty one.
    pub fn extent(&mut self, id: u32) -> Result<(bool, bool), Error> {
        let terminal = &self.lexicon.terminals[id as usize];
        Ok(match &terminal.kind {
            Kind::Indent | Kind::Dedent => (true, false),
            Kind::Pattern(pattern) if pattern.looks_outside => (true, false),
            _ => (self.whole(id)? != Grammar::NOTHING, self.nullable[terminal.expr.0 as usize]),
        })
    }

    pub fn whole(&mut self, terminal: u32) -> Result<ExprId, Error> {
        if let Some(&known) = self.exprs.get(&Piece::Whole(terminal)) {
            return Ok(known);
        }
        let expr = self.starting_with(terminal, [('\0', char::MAX)])?;
        self.exprs.insert(Piece::Whole(terminal), expr);
        Ok(expr)
    }

    pub fn starting_with(
        &mut self,
        terminal: u32,
        allowed: impl IntoIterator<Item = (char, char)>,
    ) -> Result<ExprId, Error> {
        let expr = self.lexicon.terminals[terminal as usize].expr;
        starting_with(self.grammar, &self.nullable, expr, &class(allowed), self.budget)
    }

    fn number(&mut self, dfa: &Dfa) -> Result<u32, Error> {
        const BYTES_PER_EDGE: usize = 40;
        let dfa = dfa.minimize(self.budget)?;
        let number = *self.numbers.entry(dfa).or_insert_with_key(|dfa| {
            self.edge_count += dfa.all_edges().len();
            self.languages.push(dfa.clone());
            self.languages.len() as u32 - 1
        });
        self.budget.check_memory(self.edge_count * BYTES_PER_EDGE)?;
        Ok(number)
    }

    pub fn knows_whole(&self, terminal: u32) -> bool {
        self.wholes.contains_key(&terminal)
    }

    /// Must come before any part of the terminal is made.
    pub fn set_whole(&mut self, terminal: u32, dfa: &Dfa) -> Result<(), Error> {
        let number = self.number(dfa)?;
        self.wholes.insert(terminal, number);
        Ok(())
    }

    pub fn part(&mut self, terminal: Option<u32>, dfa: &Dfa) -> Result<Piece, Error> {
        let number = self.number(dfa)?;
        let whole = terminal.filter(|terminal| self.wholes.get(terminal) == Some(&number));
        Ok(whole.map_or(Piece::Part(terminal, number), Piece::Whole))
    }

    /// The piece that matches what `paths` does. Its edges are `(from, piece, to)`.
    pub fn of_paths(
        &mut self,
        terminal: Option<u32>,
        accepting: &[bool],
        edges: impl Iterator<Item = (u32, Piece, u32)>,
    ) -> Result<Piece, Error> {
        let mut nfa = Nfa::default();
        accepting.iter().for_each(|&accepts| _ = nfa.add_state(accepts));
        for (from, piece, to) in edges {
            let dfa = match piece {
                Piece::Whole(terminal) => &self.languages[self.wholes[&terminal] as usize],
                Piece::Part(_, number) => &self.languages[number as usize],
                Piece::Expr(_) => unreachable!("only patterns are joined"),
            };
            let base = nfa.len() as u32;
            nfa.add_skip(from, base);
            for state in dfa.states() {
                nfa.add_state(false);
                for edge in dfa.edges(state) {
                    nfa.add_edge(base + state, edge.lo, edge.hi, base + edge.to);
                }
                if dfa.accepts_in(state) {
                    nfa.add_skip(base + state, to);
                }
            }
        }
        let most = self.budget.limits.states;
        let dfa = nfa.determinize(usize::try_from(most).unwrap_or(usize::MAX), self.budget)?;
        self.part(terminal, &dfa.ok_or_else(|| exceeded("states", most, "the number of states"))?)
    }

    /// The union of pieces that are [akin](Piece::is_akin).
    pub fn union(&mut self, pieces: &[Piece]) -> Result<Piece, Error> {
        let [Piece::Part(terminal, _), _, ..] = *pieces else { return Ok(pieces[0]) };
        if let Some(&known) = self.unions.get(pieces) {
            return Ok(known);
        }
        let union = self.of_paths(terminal, &[false, true], pieces.iter().map(|&it| (0, it, 1)))?;
        self.unions.insert(pieces.to_vec(), union);
        Ok(union)
    }

    pub fn expr(&mut self, piece: Piece, alphabet: &Alphabet) -> Result<ExprId, Error> {
        // Past this many states or ranges, the UTF-8 beyond ASCII is called, and not copied.
        const LARGE: usize = 24;
        let (terminal, number) = match piece {
            Piece::Expr(expr) => return Ok(expr),
            Piece::Whole(terminal) => return self.whole(terminal),
            Piece::Part(terminal, number) => (terminal, number),
        };
        if let Some(&known) = self.exprs.get(&piece) {
            return Ok(known);
        }
        let ignored = self.lexicon.patterns().find(|(_, it)| it.ignored).map(|it| it.0);
        let origin = terminal.or(ignored).or(self.lexicon.line_break).unwrap_or_default();
        let origin = &self.lexicon.terminals[origin as usize];
        let name = if terminal.is_some() { &origin.name } else { "%ignore" };

        let dfa = &self.languages[number as usize];
        self.budget.spend(10 * dfa.all_edges().len())?;
        let mut edges = Vec::new();
        for from in dfa.states() {
            let mut leaving = dfa.edges(from).to_vec();
            leaving.sort_by_key(|edge| edge.to);
            for parallel in leaving.chunk_by(|a, b| a.to == b.to) {
                let key = (parallel.iter().map(|it| (it.lo, it.hi)).collect(), dfa.len() > LARGE);
                let label = *self.spellings.entry(key).or_insert_with_key(|(letters, is_large)| {
                    let letters = letters.iter().flat_map(|&(lo, hi)| lo..=hi);
                    let mut plain = class(letters.flat_map(|it| alphabet.ranges(it)).copied());
                    let mut wide = class([('\u{80}', char::MAX)]);
                    wide.intersect(&plain);
                    let mut shared = Grammar::NOTHING;
                    let is_large = *is_large || wide.ranges().len() > LARGE;
                    if is_large && wide.iter().any(|range| range.len() > 1) {
                        plain.difference(&wide);
                        let ranges = wide.iter().map(|it| (it.start(), it.end())).collect();
                        shared = *self.beyond_ascii.entry(ranges).or_insert_with_key(|ranges| {
                            let body = self.grammar.spell_plainly(ranges);
                            self.grammar.call_new(name, origin.span, body)
                        });
                    }
                    let plain = self.grammar.chars(plain.iter().map(|it| (it.start(), it.end())));
                    self.grammar.choice([plain, shared])
                });
                edges.push((from, label, parallel[0].to));
            }
        }
        let accepting = dfa.states().map(|state| dfa.accepts_in(state)).collect();
        let body = self.grammar.add(Expr::Graph(Box::new(Graph { accepting, edges })));
        let call = self.grammar.call_new(name, origin.span, body);
        self.exprs.insert(piece, call);
        Ok(call)
    }
}
