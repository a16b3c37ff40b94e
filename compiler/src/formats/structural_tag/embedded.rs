//! Nodes that hold another format: schemas, regexes and grammars.

use super::Lowering;
use super::node::Field;
use crate::error::{Error, ErrorKind, abridged};
use crate::formats::gbnf::Dialect;
use crate::formats::json_schema::{self, KeyOrder, Whitespace};
use crate::formats::{self, Context, Format};
use crate::grammar::{ExprId, Grammar};
use crate::options::GrammarOptions;
use crate::regular::{Anchoring, Pattern, Syntax};
use crate::source::Source;

impl Lowering<'_, '_> {
    pub fn json_schema(&mut self, node: Field<'_>) -> Result<ExprId, Error> {
        if let Some(style) = node.get("style")
            && style.text()? != "json"
        {
            let message = format!("the style `{}` is not supported", abridged(style.text()?));
            return Err(style.error(ErrorKind::Unsupported, &message).with_help(
                "only `json` is; describe other styles with tags, or with a `grammar`",
            ));
        }
        if let Some(excluded) = node.list("excludes")?.first() {
            return Err(excluded
                .error(ErrorKind::Unsupported, "`excludes` is not supported on a schema")
                .with_help("give its strings a `pattern` such as `^(?![\\s\\S]*word)`"));
        }
        let mut options = self.context.options.clone();
        if node.flag("any_order", false)? {
            options.json.key_order = KeyOrder::Any;
        }
        match node.get("max_whitespace_cnt").map(Field::count).transpose()? {
            Some(0) => options.json.whitespace = Whitespace::Compact,
            longest => options.json.longest_gap = longest,
        }
        self.schema(node.require("json_schema")?, &options)
    }

    /// The content of a tag in the old form. With no schema, it is any JSON value.
    pub fn structure_schema(&mut self, tag: Field<'_>) -> Result<ExprId, Error> {
        match tag.get("schema") {
            Some(schema) => self.schema(schema, self.context.options),
            None => self.source(tag, "{}", Format::JsonSchema, self.context.options),
        }
    }

    fn schema(&mut self, schema: Field<'_>, options: &GrammarOptions) -> Result<ExprId, Error> {
        if let Some(text) = schema.value.as_str() {
            return self.source(schema, text, Format::JsonSchema, options);
        }
        let Context { source, budget, .. } = *self.context;
        let mut context = Context { source, options, budget, findings: self.context.findings };
        let body = json_schema::lower(&mut context, &mut self.grammar, schema.value)?;
        Ok(self.grammar.call_new("schema", schema.value.span(), body))
    }

    pub fn regex(&mut self, field: Field<'_>) -> Result<ExprId, Error> {
        let budget = self.context.budget;
        let pattern = Pattern::parse(field.text()?, Syntax::Regex, budget)
            .map_err(|failure| failure.error.at(field.source.locate(field.value.span())))?;
        let body =
            pattern.to_expr(Anchoring::Full, &mut self.grammar, budget, Grammar::spell_plainly)?;
        Ok(self.grammar.call_new("regex", field.value.span(), body))
    }

    pub fn inner_grammar(&mut self, node: Field<'_>) -> Result<ExprId, Error> {
        let format = match node.get("syntax").map(|syntax| (syntax, syntax.value.as_str())) {
            None | Some((_, Some("ebnf"))) => Format::Gbnf,
            Some((_, Some("lark"))) => Format::Lark,
            Some((syntax, _)) => return Err(syntax.expected("\"ebnf\" or \"lark\"")),
        };
        let field = node.require("grammar")?;
        self.source(field, field.text()?, format, self.context.options)
    }

    /// Reads `text` as a source of its own, which is named after the field that holds it.
    fn source(
        &mut self,
        field: Field<'_>,
        text: &str,
        format: Format,
        options: &GrammarOptions,
    ) -> Result<ExprId, Error> {
        let name = format!("{}{}", field.source.name(), field.value.pointer());
        self.context.budget.spend(name.len())?;
        let options = GrammarOptions {
            format: Some(format),
            start: None,
            dialect: Dialect::Xgrammar,
            ..options.clone()
        };
        let inner = formats::parse_format(&mut Context {
            source: &Source::new(name, text),
            options: &options,
            budget: self.context.budget,
            findings: self.context.findings,
        })?;
        Ok(self.grammar.absorb(inner, field.value.span()))
    }
}
