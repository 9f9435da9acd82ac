//! `rondo events` prints the events that NATS has kept, and follows the new ones.

use std::collections::HashSet;
use std::pin::pin;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use futures::{StreamExt, TryStreamExt};
use rondo_api::messages::Event;
use rondo_objects::identity::Key;

use crate::screen::{self, Format, Stdout};
use crate::session::{self, BusFlags};
use crate::settings;

#[derive(clap::Args)]
pub struct Args {
    /// Only the Compositions of this name, as NAME or NAMESPACE/NAME
    name: Option<String>,
    /// Only the Compositions of this namespace
    #[arg(short, long)]
    namespace: Option<String>,
    /// Those of all namespaces, which is the default
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Begin with those of this long ago; NATS keeps a day of them
    #[arg(long, value_name = "DURATION", value_parser = settings::duration)]
    since: Option<Duration>,
    /// Exit after those, and wait for no new ones
    #[arg(long, requires = "since")]
    no_follow: bool,
    /// Text for people, or a CloudEvent on each line
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    bus: BusFlags,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let printer = EventPrinter {
        filter: session::parse_key(&args.name.unwrap_or_default(), &args.namespace.unwrap_or_default()),
        format: args.output,
        // Past events may be from another day.
        time_format: if args.since.is_some() { "%m-%d %H:%M:%SZ " } else { "%H:%M:%SZ " },
    };
    session::run(async {
        let bus = args.bus.connect().await?;
        // Subscribing comes first, so that no event falls between the past ones and the new. Some then arrive twice.
        let mut new_events = pin!(bus.events().await?);
        let mut past_ids = HashSet::new();
        if let Some(since) = args.since {
            let mut past_events = pin!(bus.events_since(SystemTime::now() - since, &printer.filter).await?);
            while let Some(event) = past_events.try_next().await? {
                if printer.print(&event)? == Stdout::Closed {
                    return Ok(ExitCode::SUCCESS);
                }
                past_ids.insert(event.id);
            }
        }
        if args.no_follow {
            return Ok(ExitCode::SUCCESS);
        }
        while let Some(event) = new_events.next().await {
            let is_duplicate = past_ids.remove(&event.id);
            if !is_duplicate && printer.print(&event)? == Stdout::Closed {
                return Ok(ExitCode::SUCCESS);
            }
        }
        bail!("NATS ended the subscription")
    })
}

struct EventPrinter {
    /// The Compositions whose events are printed. An empty namespace or name matches any.
    filter: Key,
    format: Format,
    time_format: &'static str,
}

impl EventPrinter {
    /// Prints an event, unless the filter excludes it.
    fn print(&self, event: &Event) -> Result<Stdout> {
        let matches = |filter: &str, actual: &str| filter.is_empty() || filter == actual;
        if !matches(&self.filter.namespace, &event.data.namespace) || !matches(&self.filter.name, &event.data.name) {
            return Ok(Stdout::Open);
        }
        match self.format {
            Format::Json => screen::data(&serde_json::to_string(event)?),
            Format::Text => {
                let time = event.time.parse::<jiff::Timestamp>().unwrap_or_default();
                screen::show(screen::format_event(&time.strftime(self.time_format).to_string(), event))
            }
        }
    }
}
