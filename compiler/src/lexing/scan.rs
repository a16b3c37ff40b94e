//! Reads one terminal beside its rivals, and sorts its texts by what they leave behind.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::layout::{MAX_DEPTH, UNIT};
use super::lexicon::Pattern;
use super::pieces::Piece;
use super::rivals::{NONE, TEXT_START};
use super::runs::ANYTHING;
use super::scanner::{Company, Outcome, Place, Scanner, Shift, Sides};
use crate::dfa::{Dfa, Edge, push_joined};
use crate::error::Error;
use crate::intern::Interner;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Walk {
    own: u32,
    company: Company,
    /// Whether the piece can end here.
    may_cut: bool,
}

impl Scanner<'_> {
    /// The pieces of a pattern. With `ends_line`, they end at its last line break, and the
    /// indentation after that is left to a margin.
    pub fn scan(
        &mut self,
        terminal: u32,
        rivals: u32,
        sides: Sides,
        ends_line: bool,
    ) -> Result<Rc<[Outcome<Place>]>, Error> {
        let company = Company { set: self.rivals.first_set(terminal, rivals, sides.past)?, sides };
        let letters: Vec<_> = self.rivals.outlines[terminal as usize].first.ones().collect();
        self.budget.spend(10 + 2 * letters.len())?;
        let after = letters.iter().map(|&letter| self.company_after(company, letter as u32));
        let after = after.collect::<Result<Vec<_>, _>>()?;

        let alone = Company { set: NONE, sides: Sides::FREE };
        if !ends_line && self.ends_freely(terminal) && after.iter().all(|&it| it == Some(alone)) {
            let (piece, to) = (Piece::Whole(terminal), Place::Open(Sides::FREE));
            return Ok(Rc::new([Outcome { piece, to, at_limit: false }]));
        }
        let own = self.rivals.start(terminal, sides.past)?;
        let key = (terminal, ends_line, own, after);
        if let Some(known) = self.scans.get(&key) {
            return Ok(known.clone());
        }
        let start = own.map(|own| Walk { own, company, may_cut: false });
        let outcomes = start.map(|start| self.walk(terminal, start, ends_line)).transpose()?;
        let outcomes: Rc<[_]> = outcomes.unwrap_or_default().into();
        self.scans.insert(key, outcomes.clone());
        Ok(outcomes)
    }

    fn pattern(&self, terminal: u32) -> &Pattern {
        self.lexicon.pattern(terminal).expect("only patterns are scanned")
    }

    /// Whether the lexer would go on to a longer match of the terminal itself.
    fn is_greedy(&self, terminal: u32) -> bool {
        let is_longest = self.lexicon.is_longest() || self.lexicon.line_break == Some(terminal);
        is_longest && !self.pattern(terminal).lazy
    }

    /// Whether the terminal by itself leaves nothing behind, which takes no automaton to see.
    fn ends_freely(&self, terminal: u32) -> bool {
        let (pattern, index) = (self.pattern(terminal), terminal as usize);
        let cannot_go_on = Some(pattern.widths.0) == pattern.widths.1
            || self.rivals.outlines[index].all.is_disjoint(&self.rivals.followers[index]);
        !pattern.looks_outside
            && !self.rivals.looks_back()
            && (cannot_go_on || !self.is_greedy(terminal))
    }

    /// Makes the language of a whole terminal known, for pieces to be joined or compared with it.
    pub fn learn_whole(&mut self, terminal: u32) -> Result<(), Error> {
        if self.pattern(terminal).looks_outside || self.pieces.knows_whole(terminal) {
            return Ok(());
        }
        let (mut runs, mut dfa) = (Interner::default(), Dfa::default());
        runs.intern(&[(self.rivals.start(terminal, TEXT_START)?.unwrap_or_default(), false)]);
        while dfa.len() < runs.len() {
            let (run, has_read) = runs.get(dfa.len() as u32)[0];
            let edges = self.rivals.runs.edges(run).iter();
            let edges = edges.map(|edge| Edge { to: runs.intern(&[(edge.to, true)]), ..*edge });
            dfa.push_state(has_read && self.rivals.runs.get(run).mark.is_some(), edges);
        }
        self.pieces.set_whole(terminal, &dfa)
    }

    fn walk(
        &mut self,
        terminal: u32,
        start: Walk,
        ends_line: bool,
    ) -> Result<Vec<Outcome<Place>>, Error> {
        // Below this, texts of the greatest length are as natural as any.
        const LONG: u64 = 16;
        self.learn_whole(terminal)?;
        let line_break = self.rivals.runs.alphabet.letter('\n');
        let mut numbers = FxHashMap::from_iter([(start, 0)]);
        // Each walk, and the fewest characters that lead to it.
        let (mut walks, mut graph) = (vec![(start, 0)], Dfa::default());
        let (mut places, mut ends, mut shortest) = (Interner::default(), Vec::new(), Vec::new());
        while let Some(&(walk, length)) = walks.get(graph.len()) {
            let mut edges = Vec::new();
            for edge in self.rivals.runs.edges(walk.own).to_vec() {
                self.budget.spend(3 * (1 + edge.hi - edge.lo) as usize)?;
                for letter in edge.lo..=edge.hi {
                    let Some(mut next) = self.advance(terminal, walk, letter)? else { continue };
                    next.may_cut = !ends_line || letter == line_break;
                    let to = *numbers.entry(next).or_insert_with(|| {
                        walks.push((next, length + 1));
                        walks.len() as u32 - 1
                    });
                    push_joined(&mut edges, 0, Edge { lo: letter, hi: letter, to });
                }
            }
            graph.push_state(false, edges);
            self.budget.check_states(walks.len())?;
            self.budget.check_memory(4 * size_of_val(graph.all_edges()))?;
            let place = match (walk.may_cut, ends_line) {
                (false, _) => None,
                (true, false) => self.finish(terminal, walk)?.map(Place::Open),
                (true, true) => self.margins(terminal, walk)?,
            };
            ends.push(place.map(|place| places.intern(&[place])));
            shortest.resize(places.len(), length);
        }
        let (least, most) = self.pattern(terminal).widths;
        let outcomes = places.iter().zip(shortest).zip(0..).map(|((place, shortest), end)| {
            let mut dfa = Dfa::default();
            for (state, &found) in graph.states().zip(&ends) {
                dfa.push_state(found == Some(end), graph.edges(state).iter().copied());
            }
            let at_limit = most == Some(shortest) && shortest >= least.saturating_add(LONG);
            Ok(Outcome { piece: self.pieces.part(Some(terminal), &dfa)?, to: place[0], at_limit })
        });
        outcomes.collect()
    }

    /// `None` if the letter breaks the obligation that the terminal started under.
    fn company_after(&mut self, company: Company, letter: u32) -> Result<Option<Company>, Error> {
        let Company { set, sides } = company;
        let Some(obligation) = self.rivals.runs.next(sides.obligation, letter) else {
            return Ok(None);
        };
        let sides = Sides { obligation, past: self.rivals.past_after(sides.past, letter) };
        Ok(Some(Company { set: self.rivals.set_after(set, letter)?, sides }))
    }

    fn advance(&mut self, terminal: u32, walk: Walk, letter: u32) -> Result<Option<Walk>, Error> {
        let own = self.rivals.runs.next(walk.own, letter);
        let Some((own, company)) = own.zip(self.company_after(walk.company, letter)?) else {
            return Ok(None);
        };
        // Lazy terminals that match at once all win, so that several rules can share a trigger.
        let has_lost = self.rivals.is_decided(company.set)
            && !(self.pattern(terminal).lazy && self.rivals.runs.get(own).mark.is_some());
        Ok((!has_lost).then_some(Walk { own, company, ..walk }))
    }

    /// What a match that ends here leaves behind; `None` if there is none, or it loses.
    fn finish(&mut self, terminal: u32, walk: Walk) -> Result<Option<Sides>, Error> {
        let (runs, Company { set, sides }) = (&self.rivals.runs, walk.company);
        let Some(lookahead) = runs.get(walk.own).mark else { return Ok(None) };
        let mut demands = vec![(sides.obligation, true), (lookahead, true)];
        if self.is_greedy(terminal) {
            let rivals = self.rivals.set(if self.lexicon.is_longest() { set } else { NONE });
            self.budget.spend(4 * rivals.len())?;
            let followers = &self.rivals.followers[terminal as usize];
            let can_go_on = |&run: &u32| {
                let mut letters = runs.edges(run).iter().flat_map(|edge| edge.lo..=edge.hi);
                letters.any(|letter| followers.contains(letter as usize))
            };
            let longer = rivals.iter().copied().chain([walk.own]).filter(can_go_on);
            demands.extend(longer.map(|run| (run, false)));

            let others =
                rivals.iter().map(|&run| runs.get(run)).filter(|it| it.terminal != terminal);
            let matches = others.filter_map(|run| Some((run.terminal, run.mark?)));
            let (sure, unsure): (Vec<_>, Vec<_>) = matches.partition(|it| it.1 == ANYTHING);
            let tied: Vec<_> = sure.iter().map(|it| it.0).chain([terminal]).collect();
            if !sure.is_empty() && self.rivals.winner(&tied)? != terminal {
                return Ok(None);
            }
            // A rival with a lookahead wins the tie only if the text after it fits.
            for (rival, lookahead) in unsure {
                if self.rivals.winner(&[&tied[..], &[rival]].concat())? != terminal {
                    demands.push((lookahead, false));
                }
            }
        }
        let obligation = self.rivals.runs.obligation(demands)?;
        Ok(obligation.map(|obligation| Sides { obligation, ..sides }))
    }

    /// What the line break leaves behind, for each depth that its last line may be indented to.
    fn margins(&mut self, terminal: u32, walk: Walk) -> Result<Option<Place>, Error> {
        let space = self.rivals.runs.alphabet.letter(' ');
        let (mut walk, mut margins) = (Some(walk), Vec::new());
        for column in 0..=MAX_DEPTH as usize * UNIT {
            if column % UNIT == 0 {
                margins.push(walk.map_or(Ok(None), |walk| self.finish(terminal, walk))?);
            }
            walk = walk.map_or(Ok(None), |walk| self.advance(terminal, walk, space))?;
        }
        let has_any = margins.iter().any(Option::is_some);
        Ok(has_any.then(|| Place::Line(self.margins.intern(&margins), Shift::None)))
    }
}
