//! What the commands print. Colour is dropped in a pipe and under `NO_COLOR`, and a closed pipe is no error.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use rondo_api::messages::Event;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

/// The version of what `-o json` prints.
pub const JSON_VERSION: u32 = 1;
/// The most objects that are listed under one event.
const LISTED: usize = 12;

/// What `-o` chooses between.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Writes data to stdout as it is. False if nobody reads it any more.
pub fn data(text: &str) -> Result<bool> {
    written(writeln!(std::io::stdout(), "{text}"))
}

/// Writes styled text to stdout. False if nobody reads it any more.
pub fn show(text: impl Display) -> Result<bool> {
    written(writeln!(anstream::stdout(), "{text}"))
}

fn written(result: std::io::Result<()>) -> Result<bool> {
    match result {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        other => other.map(|()| true).context("cannot write to stdout"),
    }
}

pub fn heading(text: &str) {
    let _ = show(format_args!("\n{}", paint(BOLD, text)));
}

pub fn note(text: &str) {
    let _ = show(format_args!("  {text}"));
}

/// Tells the reader something that must not go into a pipe.
pub fn aside(text: &str) {
    let _ = writeln!(anstream::stderr(), "{}", printable(text));
}

pub fn error(text: &str) {
    let _ = writeln!(anstream::stderr(), "{} {}", paint(RED.bold(), "error:"), printable(text));
}

pub fn warning(text: &str) {
    let _ = writeln!(anstream::stderr(), "{} {}", paint(YELLOW.bold(), "warning:"), printable(text));
}

/// Text in a style, and fit to print.
pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", printable(text))
}

/// What a function or a cluster says must not drive the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', " ").replace('\n', "\n      ")
}

/// Rows under a header, in columns.
pub fn table<const N: usize>(header: [&str; N], rows: &[[String; N]]) -> String {
    let header = header.map(String::from);
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().chain([&header]).map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        String::from_iter(row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "))).trim_end().to_owned()
    };
    Vec::from_iter([paint(BOLD, &line(&header))].into_iter().chain(rows.iter().map(|row| printable(&line(row)))))
        .join("\n")
}

/// The sign and colour of what is done to an object.
pub fn sign(action: &str) -> (char, Style) {
    let sign = rondo_inspect::text::sign(action);
    (
        sign,
        if sign == '+' {
            GREEN
        } else if sign == '~' {
            YELLOW
        } else {
            RED
        },
    )
}

/// The lines of a difference, each in its colour.
pub fn coloured(diff: &str) -> Vec<String> {
    let style = |line: &str| match line.chars().next() {
        Some('+') => GREEN,
        Some('-') => RED,
        _ => DIM,
    };
    diff.lines().map(|line| paint(style(line), line)).collect()
}

/// An event, with each line led by `lead`.
pub fn event(lead: &str, event: &Event) -> String {
    let kind = event.r#type.rsplit('.').next().unwrap_or_default();
    let style = match kind {
        "ready" => GREEN,
        "failed" => RED,
        "drifted" | "deleted" => YELLOW,
        "rollout" => BOLD,
        _ => DIM,
    };
    let (subject, word) = (format!("{lead}{:<20}", printable(&event.subject)), paint(style, &format!("{kind:<11}")));
    let mut text = format!("{subject} {word} {}", printable(&event.data.message));
    for change in event.data.changes.iter().filter(|_| kind != "drifted").take(LISTED) {
        let ((sign, style), width) = (sign(&change.action), subject.len() + 13);
        text.push_str(&format!("\n{:width$}{}", "", paint(style, &format!("{sign} {}", change.object))));
    }
    text
}
