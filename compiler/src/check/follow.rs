//! Which bytes may come after each symbol: the textbook's FOLLOW sets, erring on the large side.

use super::plain::{Plain, Symbol};
use crate::error::Error;
use crate::grammar::Expr;
use crate::intern::Lists;
use crate::limits::Budget;

/// A bit for each ASCII byte. The end of the text shares that of NUL, and higher bytes that of DEL.
type Bytes = u128;

fn bit(byte: u32) -> Bytes {
    1 << byte.min(Bytes::BITS - 1)
}

pub(super) struct Follow(Vec<Bytes>);

impl Follow {
    pub fn new(plain: &Plain<'_>, budget: &Budget) -> Result<Self, Error> {
        let nullable = plain.derives(|_| false);
        let reached = plain.reach(|_| true);
        let productions = plain.productions.iter().filter(|found| reached[found.head].is_some());
        let (mut at_start, mut at_end) = (Vec::new(), Vec::new());
        for production in productions.clone() {
            let (head, body) = (production.head, &production.body);
            let is_nullable = |&&item: &&Symbol| nullable[item];
            let leading = body.iter().take_while(is_nullable).count();
            at_start.extend(body.iter().take(leading + 1).map(|&item| (item as u32, head)));
            let trailing = body.iter().rev().take_while(is_nullable).count();
            at_end.extend(body.iter().rev().take(trailing + 1).map(|&item| (head as u32, item)));
        }
        let symbols = 0..plain.symbol_count();
        let first = symbols.map(|symbol| plain.as_terminal(symbol).map_or(0, first_bytes));
        let first = spread(first.collect(), &at_start, budget)?;

        let mut follow = vec![0; plain.symbol_count()];
        follow[plain.start()] = bit(0);
        for production in productions {
            let mut next = 0;
            for &item in production.body.iter().rev() {
                follow[item] |= next;
                next = first[item] | if nullable[item] { next } else { 0 };
            }
        }
        spread(follow, &at_end, budget).map(Self)
    }

    /// False only if no text of the grammar has `rest` after the symbol.
    pub fn allows(&self, symbol: Symbol, rest: &[u8]) -> bool {
        self.0[symbol] & bit(rest.first().map_or(0, |&byte| byte.into())) != 0
    }
}

fn first_bytes(terminal: &Expr) -> Bytes {
    match terminal {
        Expr::Literal(bytes) => bit(bytes[0].into()),
        Expr::Chars(ranges) => ranges.iter().fold(0, |bytes, &(lo, hi)| {
            let (lo, hi) = (bit(lo.into()), bit(hi.into()));
            bytes | hi | (hi - lo)
        }),
        _ => Bytes::MAX,
    }
}

/// Adds each set to those that its `edges` lead to, until none grows.
fn spread(
    mut sets: Vec<Bytes>,
    edges: &[(u32, Symbol)],
    budget: &Budget,
) -> Result<Vec<Bytes>, Error> {
    let targets = Lists::grouped(sets.len(), edges.iter().copied());
    let mut pending = Vec::from_iter(0..sets.len());
    while let Some(from) = pending.pop() {
        budget.spend(1 + targets.get(from as u32).len())?;
        for &to in targets.get(from as u32) {
            if sets[from] & !sets[to] != 0 {
                sets[to] |= sets[from];
                pending.push(to);
            }
        }
    }
    Ok(sets)
}
