//! Decides whether one constant satisfies a term, without expanding the term.

use rustc_hash::FxHashMap;

use super::{Algebra, Constant, ConstantId, Term, TermId, within};
use crate::error::Error;

type Question = (TermId, ConstantId);

impl Algebra<'_> {
    pub fn satisfies(&mut self, term: TermId, constant: ConstantId) -> Result<bool, Error> {
        let (mut question, mut waiting) = ((term, constant), Vec::new());
        loop {
            // An answer that relied on open questions is worked out again once they are settled.
            let (mut open, mut asked) = (Vec::new(), 0);
            let verdict = self.judge(question, &mut |term, constant| {
                asked += 1;
                self.verdicts.get(&(term, constant)).copied().unwrap_or_else(|| {
                    open.push((term, constant));
                    false
                })
            });
            self.budget.spend(8 + 2 * asked)?;
            if !open.is_empty() {
                waiting.push(question);
                waiting.append(&mut open);
            } else if waiting.is_empty() {
                return Ok(verdict);
            } else {
                self.verdicts.insert(question, verdict);
                self.budget.check_memory(self.verdicts.len() * 16)?;
            }
            while let Some(next) = waiting.pop() {
                question = next;
                if !self.verdicts.contains_key(&next) {
                    break;
                }
            }
        }
    }

    /// Asks all its questions whatever their answers, so that two rounds settle it.
    fn judge(&self, (term, id): Question, ask: &mut dyn FnMut(TermId, ConstantId) -> bool) -> bool {
        let operands = self.operands(term);
        let matches = operands.iter().filter(|&&operand| ask(operand, id)).count();
        match (self.term(term), self.constants.get(id)) {
            (Term::All(_) | Term::Reference(_), _) => matches == operands.len(),
            (Term::AnyOf(_), _) => matches > 0,
            (Term::OneOf(_), _) => matches == 1,
            (Term::Not(_), _) => matches == 0,
            (Term::Types(types), constant) => types.has(constant.types()),
            (Term::Constants(list), _) => list.binary_search(&id).is_ok(),
            (Term::Number(shape), Constant::Number(number)) => shape.contains(number),
            (Term::String(shape), Constant::String(text)) => shape.contains(id, text),
            (Term::Array(shape), Constant::Array(items)) => {
                let mut valid = within(items.len() as u64, shape.min, shape.max);
                for (index, &item) in items.iter().enumerate() {
                    valid &= ask(shape.item(index), item);
                }
                for contains in &shape.contains {
                    let counted = items.iter().skip(contains.from);
                    let count = counted.filter(|&&item| ask(contains.item, item)).count();
                    valid &= within(count as u64, contains.min, contains.max);
                }
                let mut sorted = items.to_vec();
                sorted.sort_unstable();
                valid && !(shape.unique && sorted.windows(2).any(|pair| pair[0] == pair[1]))
            }
            // Shapes in terms are as written, so they exclude no other shapes.
            (Term::Object(shape), Constant::Object(members)) => {
                let mut valid = within(members.len() as u64, shape.min, shape.max);
                let mut others: FxHashMap<_, _> = members.iter().copied().collect();
                for property in &shape.properties {
                    let value = others.remove(&property.name);
                    valid &= value.map_or(!property.required, |value| ask(property.value, value));
                }
                for (name, value) in others {
                    for rule in &shape.others {
                        valid &= !ask(rule.keys, name) | ask(rule.value, value);
                    }
                }
                valid
            }
            _ => true,
        }
    }
}
