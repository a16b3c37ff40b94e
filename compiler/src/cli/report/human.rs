//! A finding with its source line underlined.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::{Finding, Severity};
use crate::cli::terminal::escape;
use crate::error::Location;
use crate::show::is_control;

pub(super) fn render(finding: &Finding, colour: bool) -> String {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
    };
    let title = level.primary_title(escape(&finding.message, &[])).id(escape(&finding.name, &[]));
    let mut group = Group::with_title(title);
    if let Some(at) = &finding.location {
        // The excerpt may start in mid-line, so the snippet cannot be left to count the column.
        let origin = Origin::path(escape(&at.file, &[])).line(at.line).char_column(at.column);
        group = group.element(origin).element(snippet(at));
    }
    if let Some(help) = &finding.help {
        group = group.element(Level::HELP.message(escape(help, &[])));
    }
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    renderer.render(&[group]) + "\n\n"
}

fn snippet(at: &Location) -> Snippet<'static, annotate_snippets::Annotation<'static>> {
    // One character for one, so that columns stay as they are.
    let visible = |c: char| if is_control(c) && c != '\t' { '\u{FFFD}' } else { c };
    let line: String = at.excerpt.chars().map(visible).collect();
    let offset = |column: usize| {
        let skipped = column.saturating_sub(at.excerpt_column);
        line.char_indices().nth(skipped).map_or(line.len(), |(offset, _)| offset)
    };
    let span = offset(at.column)..offset(at.column.saturating_add(at.width));
    Snippet::source(line + "\n").line_start(at.line).annotation(AnnotationKind::Primary.span(span))
}
