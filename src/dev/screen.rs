//! What `dev` prints. Colour is dropped in a pipe and under `NO_COLOR`, and a closed pipe is no error.

use std::io::Write;

use anstyle::{AnsiColor, Style};
use rondo_api::messages::Event;

/// The most objects that are listed under one event.
const LISTED: usize = 12;

fn print(line: std::fmt::Arguments) {
    let _ = writeln!(anstream::stdout(), "{line}");
}

/// A function's output must not drive the terminal.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', " ").replace('\n', "\n      ")
}

pub fn heading(text: &str) {
    let bold = Style::new().bold();
    print(format_args!("\n{bold}{text}{bold:#}"));
}

pub fn note(text: &str) {
    print(format_args!("  {text}"));
}

pub fn event(event: &Event) {
    let kind = event.r#type.rsplit('.').next().unwrap_or_default();
    let style = match kind {
        "ready" => AnsiColor::Green.on_default(),
        "failed" => AnsiColor::Red.on_default(),
        "drifted" | "deleted" => AnsiColor::Yellow.on_default(),
        _ => Style::new().dimmed(),
    };
    print(format_args!(
        "  {:<20} {style}{kind:<11}{style:#} {}",
        printable(&event.subject),
        printable(&event.data.message)
    ));
    for change in event.data.changes.iter().filter(|_| kind != "drifted").take(LISTED) {
        let (sign, colour) = match change.action.as_str() {
            "created" => ('+', AnsiColor::Green),
            "deleted" => ('-', AnsiColor::Red),
            _ => ('~', AnsiColor::Yellow),
        };
        let style = colour.on_default();
        print(format_args!("  {:<32} {style}{sign} {}{style:#}", "", printable(&change.object)));
    }
}
