//! A grammar as textbook productions, on which every analysis is a few lines.

use crate::automaton::components;
use crate::error::Error;
use crate::grammar::{Expr, ExprId, Grammar, Graph, RuleId};
use crate::limits::Budget;

/// The grammar's expressions come first, then its rules, then the helpers of repeats and graphs.
pub(crate) type Symbol = usize;

pub(crate) struct Production {
    pub head: Symbol,
    pub body: Vec<Symbol>,
}

/// Has exactly the language of the grammar. Loops are left-recursive, and a counted repeat takes
/// productions in proportion to the logarithm of its count.
pub(crate) struct Plain<'g> {
    pub grammar: &'g Grammar,
    pub productions: Vec<Production>,
    /// For each symbol, the indices of its productions.
    pub alternatives: Vec<Vec<usize>>,
}

impl<'g> Plain<'g> {
    pub fn new(grammar: &'g Grammar, budget: &Budget) -> Result<Self, Error> {
        const STEPS_PER_PRODUCTION: usize = 30;
        const BYTES_PER_PRODUCTION: usize = 150;
        let alternatives = vec![Vec::new(); grammar.exprs.len() + grammar.rules.len()];
        let mut plain = Self { grammar, productions: Vec::new(), alternatives };
        for (head, expr) in grammar.exprs.iter().enumerate() {
            let before = plain.productions.len();
            plain.add_expr(head, expr);
            budget.spend((plain.productions.len() - before) * STEPS_PER_PRODUCTION)?;
            budget.check_memory(plain.productions.len() * BYTES_PER_PRODUCTION)?;
        }
        for (id, rule) in (0..).zip(&grammar.rules) {
            plain.add(plain.symbol_of(RuleId(id)), [symbol(rule.body)]);
        }
        Ok(plain)
    }

    fn add_expr(&mut self, head: Symbol, expr: &Expr) {
        match expr {
            Expr::Literal(bytes) if bytes.is_empty() => self.add(head, []),
            Expr::Literal(_) | Expr::Chars(_) | Expr::Token(_) => {}
            Expr::Mark(_) => self.add(head, []),
            &Expr::Scoped(body, _) => self.add(head, [symbol(body)]),
            Expr::Rule(rule) => self.add(head, [self.symbol_of(*rule)]),
            Expr::Sequence(items) => self.add(head, items.iter().copied().map(symbol)),
            Expr::Choice(items) => items.iter().for_each(|&item| self.add(head, [symbol(item)])),
            &Expr::Repeat { item, min, max } => {
                let mut body = self.exactly(symbol(item), min);
                body.push(self.at_most(symbol(item), max.map(|max| max - min)));
                self.add(head, body);
            }
            Expr::Graph(graph) => self.add_graph(head, graph),
        }
    }

    fn exactly(&mut self, mut item: Symbol, mut count: u64) -> Vec<Symbol> {
        let mut body = Vec::new();
        while count > 0 {
            body.extend((count % 2 == 1).then_some(item));
            count /= 2;
            item = self.twice(item);
        }
        body
    }

    fn at_most(&mut self, mut item: Symbol, count: Option<u64>) -> Symbol {
        let whole = self.helper();
        let Some(mut count) = count else {
            self.add(whole, []);
            self.add(whole, [whole, item]);
            return whole;
        };
        let mut head = whole;
        while count > 0 {
            let rest = self.helper();
            self.add(head, [item, rest]);
            if count % 2 == 0 {
                self.add(head, []);
                count -= 1;
            } else {
                // One item or none, and then pairs.
                let pair = self.twice(item);
                self.add(head, [rest]);
                (item, count) = (pair, count / 2);
            }
            head = rest;
        }
        self.add(head, []);
        whole
    }

    fn twice(&mut self, item: Symbol) -> Symbol {
        let pair = self.helper();
        self.add(pair, [item, item]);
        pair
    }

    /// A state's symbol derives the strings that lead to it.
    fn add_graph(&mut self, head: Symbol, graph: &Graph) {
        let states: Vec<_> = graph.accepting.iter().map(|_| self.helper()).collect();
        if let Some(&start) = states.first() {
            self.add(start, []);
        }
        for &(from, label, to) in &graph.edges {
            self.add(states[to as usize], [states[from as usize], symbol(label)]);
        }
        for (&state, _) in states.iter().zip(&graph.accepting).filter(|&(_, &accepts)| accepts) {
            self.add(head, [state]);
        }
    }

    fn helper(&mut self) -> Symbol {
        self.alternatives.push(Vec::new());
        self.alternatives.len() - 1
    }

    fn add(&mut self, head: Symbol, body: impl IntoIterator<Item = Symbol>) {
        self.alternatives[head].push(self.productions.len());
        self.productions.push(Production { head, body: body.into_iter().collect() });
    }

    pub fn symbol_count(&self) -> usize {
        self.alternatives.len()
    }

    pub fn symbol_of(&self, rule: RuleId) -> Symbol {
        self.grammar.exprs.len() + rule.0 as usize
    }

    pub fn start(&self) -> Symbol {
        self.symbol_of(self.grammar.start)
    }

    pub fn as_rule(&self, symbol: Symbol) -> Option<RuleId> {
        let rule = symbol.checked_sub(self.grammar.exprs.len())?;
        (rule < self.grammar.rules.len()).then_some(RuleId(rule as u32))
    }

    /// A literal that is not empty, a class with members, or a token.
    pub fn as_terminal(&self, symbol: Symbol) -> Option<&'g Expr> {
        self.grammar.exprs.get(symbol).filter(|expr| match expr {
            Expr::Literal(bytes) => !bytes.is_empty(),
            Expr::Chars(ranges) => !ranges.is_empty(),
            Expr::Token(_) => true,
            _ => false,
        })
    }

    /// For each symbol, whether it derives a string, perhaps empty, of `allowed` terminals.
    pub fn derives(&self, allowed: impl Fn(&Expr) -> bool) -> Vec<bool> {
        let mut users = vec![Vec::new(); self.symbol_count()];
        for (index, production) in self.productions.iter().enumerate() {
            production.body.iter().for_each(|&item| users[item].push(index));
        }
        let mut missing: Vec<_> = self.productions.iter().map(|found| found.body.len()).collect();
        let empty = self.productions.iter().filter(|found| found.body.is_empty());
        let mut pending: Vec<_> = (0..self.symbol_count())
            .filter(|&symbol| self.as_terminal(symbol).is_some_and(&allowed))
            .chain(empty.map(|found| found.head))
            .collect();
        let mut derives = vec![false; self.symbol_count()];
        while let Some(symbol) = pending.pop() {
            if std::mem::replace(&mut derives[symbol], true) {
                continue;
            }
            for &user in &users[symbol] {
                missing[user] -= 1;
                pending.extend((missing[user] == 0).then_some(self.productions[user].head));
            }
        }
        derives
    }

    /// For each symbol that the start reaches through `usable` productions, the rule that it was
    /// first reached in.
    pub fn reach(&self, usable: impl Fn(&Production) -> bool) -> Vec<Option<RuleId>> {
        let mut owners = vec![None; self.symbol_count()];
        let mut pending = vec![(self.start(), self.grammar.start)];
        while let Some((symbol, user)) = pending.pop() {
            if owners[symbol].is_some() {
                continue;
            }
            let owner = *owners[symbol].insert(self.as_rule(symbol).unwrap_or(user));
            let productions = self.alternatives[symbol].iter().map(|&at| &self.productions[at]);
            for production in productions.filter(|production| usable(production)) {
                pending.extend(production.body.iter().map(|&item| (item, owner)));
            }
        }
        owners
    }

    /// For each symbol, a number that it shares with exactly the symbols on its cycles of `edges`.
    pub fn components(&self, edges: impl IntoIterator<Item = (Symbol, Symbol)>) -> Vec<usize> {
        let mut numbers = vec![0; self.symbol_count()];
        for (number, members) in components(self.symbol_count(), edges).enumerate() {
            members.for_each(|member| numbers[member] = number);
        }
        numbers
    }
}

fn symbol(expr: ExprId) -> Symbol {
    expr.0 as usize
}
