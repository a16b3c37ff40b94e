//! What can follow an opening parenthesis: lookarounds, names and flags.

use super::{Group, Parser, PatternError};

impl Parser<'_> {
    /// Reads the rest of an opening bracket. A bare `(?i)` sets flags and opens nothing.
    pub(super) fn open_group(&mut self, start: usize) -> Result<Option<Group>, PatternError> {
        let mut group = Group { start, outer_flags: self.flags, ..Group::default() };
        if !self.eat("?") {
            return Ok(Some(group));
        }
        if let Some(opener) = ["=", "!", "<=", "<!"].into_iter().find(|opener| self.eat(opener)) {
            group.look = Some((opener.starts_with('<'), opener.ends_with('!')));
        } else if self.eat("<") || self.eat("P<") {
            self.take_while(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '$'));
            self.expect(">", start)?;
        } else if self.eat("P=") || self.eat("(") {
            return Err(self.backreference(start));
        } else if self.eat(">") {
            return Err(self
                .unsupported(start, "atomic groups are not supported")
                .with_help("write `(?:`"));
        } else {
            return Ok(self.inline_flags(start)?.then_some(group));
        }
        Ok(Some(group))
    }

    /// Reads `i-s)` or `i-s:`, and says whether a group follows.
    fn inline_flags(&mut self, start: usize) -> Result<bool, PatternError> {
        let mut value = true;
        loop {
            match self.next() {
                Some(end @ (')' | ':')) => return Ok(end == ':'),
                Some('-') if value => value = false,
                Some('R' | '0'..='9' | '&' | 'P') => {
                    return Err(self
                        .unsupported(start, "a regular expression cannot call itself")
                        .with_help("write the recursive part as a rule in GBNF or Lark"));
                }
                Some(letter) => self.set_flag(letter, value, start)?,
                None => return Err(self.syntax_error(start, "this `(` is never closed")),
            }
        }
    }

    pub(super) fn set_flag(
        &mut self,
        letter: char,
        value: bool,
        start: usize,
    ) -> Result<(), PatternError> {
        match letter {
            'i' => self.flags.ignore_case = value,
            'm' => self.flags.multi_line = value,
            's' => self.flags.dot_all = value,
            'x' => self.flags.verbose = value,
            'u' => self.flags.unicode = value,
            'a' => self.flags.unicode = !value,
            _ => {
                let message = format!("`{}` is not a flag", letter.escape_debug());
                return Err(self
                    .syntax_error(start, message)
                    .with_help("the flags are a, i, m, s, u and x"));
            }
        }
        Ok(())
    }
}
