//! The structural tag for a family's calls. In it, a tool's schema is that tool's index.

use serde_json::{Value, json};

use super::families::{Family, Layout, NAME, NUMBER, Reasoning, Section, TextAfter};

/// What is asked of the model.
pub(super) struct Request {
    pub family: &'static Family,
    /// Whether an answer without a call is refused.
    pub is_required: bool,
    /// Whether the text is one call and nothing else, as for a tool that is chosen by name.
    pub is_named: bool,
    pub is_parallel: bool,
    /// Whether the model reasons before a required call.
    pub reasons: bool,
}

impl Request {
    pub fn tag<'n>(&self, names: impl Iterator<Item = &'n str>) -> Value {
        let calls: Vec<_> = names.enumerate().map(|(index, name)| self.call(index, name)).collect();
        let format = match &self.family.layout {
            Layout::Inline { trigger } if self.is_named => self.after_reasoning(trigger, or(calls)),
            Layout::Inline { trigger } => {
                self.after_reasoning(trigger, self.in_text(trigger, calls, self.is_parallel))
            }
            Layout::Section(section) => {
                self.after_reasoning(section.open.trim_end(), self.sections(section, calls))
            }
            Layout::Reply { reply_end, section, end } => {
                let calls = self.section(section, calls);
                let calls = if self.is_required { calls } else { optional(calls) };
                let reply = sequence([self.free_text(None), text(reply_end), calls, text(end)]);
                self.after_reasoning(section.open, reply)
            }
            Layout::Messages { separator, reasoning, others, ends } => {
                let heads = others.iter().filter(|_| !self.is_required).chain([reasoning]);
                let heads = heads.filter(|_| self.reasons || !self.is_required);
                let messages = heads.map(|head| tag(head, self.free_text(None), json!(ends)));
                self.messages(separator, messages.collect(), calls)
            }
        };
        json!({ "type": "structural_tag", "format": format })
    }

    fn call(&self, index: usize, name: &str) -> Value {
        let Family { heads, style, not_in_arguments, tail, .. } = self.family;
        let mut arguments = json!({ "type": "json_schema", "json_schema": index, "style": style });
        if !not_in_arguments.is_empty() {
            arguments["excludes"] = json!(not_in_arguments);
        }
        let named = |head: &str| head.replace(NAME, name);
        let (begin, content) = match (heads, heads[0].split_once(NUMBER)) {
            ([head], None) => (named(head), arguments),
            ([_], Some((before, after))) => {
                let number = json!({ "type": "regex", "pattern": "[0-9]+" });
                (named(before), sequence([number, text(&named(after)), arguments]))
            }
            _ => {
                let heads = heads.iter().map(|head| text(&named(head)));
                (String::new(), sequence([or(heads.collect()), arguments]))
            }
        };
        tag(&begin, content, json!(tail))
    }

    fn section(&self, section: &Section, calls: Vec<Value>) -> Value {
        let calls = separated(calls, section.separator, self.is_parallel && !self.is_named);
        tag(section.open, calls, json!(section.close))
    }

    fn sections(&self, section: &Section, calls: Vec<Value>) -> Value {
        let one = self.section(section, calls);
        if self.is_named || self.is_required && section.text_after != TextAfter::Always {
            return sequence([text(section.lead), one]);
        }
        let goes_on = self.is_parallel && section.text_after != TextAfter::Never;
        self.in_text(section.open.trim_end(), vec![one], goes_on)
    }

    fn in_text(&self, trigger: &str, tags: Vec<Value>, goes_on: bool) -> Value {
        json!({
            "type": "triggered_tags",
            "triggers": [trigger],
            "tags": tags,
            "excludes": self.family.not_in_text,
            "at_least_one": self.is_required,
            "stop_after_first": !goes_on,
        })
    }

    fn messages(&self, separator: &str, messages: Vec<Value>, calls: Vec<Value>) -> Value {
        if messages.is_empty() {
            return separated(calls, separator, self.is_parallel);
        }
        let message = || or(messages.clone());
        let turn = sequence([star(sequence([message(), text(separator)])), or(calls)]);
        let mut calls = separated(vec![tag("", turn, json!(""))], separator, self.is_parallel);
        if self.is_parallel {
            calls = sequence([calls, star(sequence([text(separator), message()]))]);
        }
        if self.is_required { calls } else { or(vec![calls, separated(messages, separator, true)]) }
    }

    /// Where text may come first anyway, so may reasoning. It never holds the `trigger`, which
    /// would let a model write a call that nothing constrains.
    fn after_reasoning(&self, trigger: &str, answer: Value) -> Value {
        let Some(Reasoning { open, may_be_open, close, gap, skipped }) = self.family.reasoning
        else {
            return answer;
        };
        let open = if may_be_open { optional(text(open)) } else { text(open) };
        let block = sequence([open, self.free_text(Some(trigger)), text(close)]);
        match (self.is_required, self.reasons) {
            (false, _) => sequence([optional(block), answer]),
            (true, true) => sequence([block, text(gap), answer]),
            (true, false) => sequence([text(skipped), answer]),
        }
    }

    fn free_text(&self, trigger: Option<&str>) -> Value {
        let excludes = Vec::from_iter(self.family.not_in_text.iter().copied().chain(trigger));
        json!({ "type": "any_text", "excludes": excludes })
    }
}

fn text(value: &str) -> Value {
    json!({ "type": "const_string", "value": value })
}

fn tag(begin: &str, content: Value, end: Value) -> Value {
    json!({ "type": "tag", "begin": begin, "content": content, "end": end })
}

fn sequence<const N: usize>(elements: [Value; N]) -> Value {
    let mut elements = Vec::from_iter(elements.into_iter().filter(|it| it["value"] != ""));
    match elements.len() {
        1 => elements.remove(0),
        _ => json!({ "type": "sequence", "elements": elements }),
    }
}

fn or(elements: Vec<Value>) -> Value {
    json!({ "type": "or", "elements": elements })
}

fn optional(content: Value) -> Value {
    json!({ "type": "optional", "content": content })
}

fn star(content: Value) -> Value {
    json!({ "type": "star", "content": content })
}

/// One of the tags, or any number from one.
fn separated(tags: Vec<Value>, separator: &str, several: bool) -> Value {
    json!({
        "type": "tags_with_separator",
        "tags": tags,
        "separator": separator,
        "at_least_one": true,
        "stop_after_first": !several,
    })
}
