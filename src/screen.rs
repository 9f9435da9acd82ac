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
const MAX_CHANGES_PER_EVENT: usize = 12;
/// The width of the column that has the type of an event.
const EVENT_TYPE_WIDTH: usize = 11;

/// What `-o` chooses between.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Whether anybody still reads stdout. A command that prints a stream stops when nobody does, as after `| head`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stdout {
    Open,
    Closed,
}

/// Writes a line of data to stdout, unchanged.
pub fn data(text: &str) -> Result<Stdout> {
    state_after(writeln!(std::io::stdout(), "{text}"))
}

/// Writes a line of styled text to stdout.
pub fn show(text: impl Display) -> Result<Stdout> {
    state_after(writeln!(anstream::stdout(), "{text}"))
}

fn state_after(write: std::io::Result<()>) -> Result<Stdout> {
    match write {
        Ok(()) => Ok(Stdout::Open),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(Stdout::Closed),
        Err(error) => Err(error).context("cannot write to stdout"),
    }
}

/// Prints a bold line after an empty one.
pub fn heading(text: &str) {
    let _ = show(format_args!("\n{}", paint(BOLD, text)));
}

/// Prints an indented line, to go under a heading.
pub fn note(text: &str) {
    let _ = show(format_args!("  {text}"));
}

/// Prints a remark to stderr, so that it stays out of piped output.
pub fn aside(text: &str) {
    let _ = writeln!(anstream::stderr(), "{}", printable(text));
}

pub fn error(text: &str) {
    let _ = writeln!(anstream::stderr(), "{} {}", paint(RED.bold(), "error:"), printable(text));
}

pub fn warning(text: &str) {
    let _ = writeln!(anstream::stderr(), "{} {}", paint(YELLOW.bold(), "warning:"), printable(text));
}

/// Makes text [`printable`], and gives it a style.
pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", printable(text))
}

/// Replaces control characters, so that text from a function or a cluster cannot drive the terminal. Lines after the
/// first are indented.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', " ").replace('\n', "\n      ")
}

/// Lays out rows in columns, under a bold header.
pub fn table<const N: usize>(header: [&str; N], rows: &[[String; N]]) -> String {
    let header = header.map(String::from);
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().chain([&header]).map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let align = |row: &[String; N]| {
        let line: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        line.trim_end().to_owned()
    };
    let mut lines = vec![paint(BOLD, &align(&header))];
    lines.extend(rows.iter().map(|row| printable(&align(row))));
    lines.join("\n")
}

/// The sign and colour for what is done to an object, such as a green `+` for `created`.
pub fn action_sign(action: &str) -> (char, Style) {
    let sign = rondo_inspect::text::sign(action);
    let style = match sign {
        '+' => GREEN,
        '~' => YELLOW,
        _ => RED,
    };
    (sign, style)
}

/// The lines of a diff, with additions in green and removals in red.
pub fn colour_diff(diff: &str) -> Vec<String> {
    let style = |line: &str| match line.chars().next() {
        Some('+') => GREEN,
        Some('-') => RED,
        _ => DIM,
    };
    diff.lines().map(|line| paint(style(line), line)).collect()
}

/// Formats an event as a line that begins with `prefix`, and then a line for each object that was changed.
pub fn format_event(prefix: &str, event: &Event) -> String {
    let event_type = event.r#type.rsplit('.').next().unwrap_or_default();
    let type_style = match event_type {
        "ready" => GREEN,
        "failed" => RED,
        "drifted" | "deleted" => YELLOW,
        "rollout" => BOLD,
        _ => DIM,
    };
    let subject_column = format!("{prefix}{:<20} ", printable(&event.subject));
    let type_column = paint(type_style, &format!("{event_type:<EVENT_TYPE_WIDTH$}"));
    let mut text = format!("{subject_column}{type_column} {}", printable(&event.data.message));

    if event_type != "drifted" {
        let indent = " ".repeat(subject_column.len() + EVENT_TYPE_WIDTH + 1);
        for change in event.data.changes.iter().take(MAX_CHANGES_PER_EVENT) {
            let (sign, style) = action_sign(&change.action);
            text += &format!("\n{indent}{}", paint(style, &format!("{sign} {}", change.object)));
        }
    }
    text
}

/// Asks for a yes or no. Stdin is read on a thread of its own, so that Ctrl-C can end the command meanwhile.
pub async fn ask_to_go_ahead() -> anyhow::Result<bool> {
    write!(std::io::stderr(), "Go ahead? [y/N] ")?;
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(std::io::stdin().lines().next()));
    let answer = receiver.await?.transpose()?.unwrap_or_default();
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
