//! `rondo suspend` and `rondo resume`

use std::process::ExitCode;

use anyhow::Result;
use rondo_inspect::actions::{self, OnComposition};
use rondo_objects::identity::Key;

use crate::screen;
use crate::session::{self, KubeFlags};

#[derive(clap::Args)]
pub struct Args {
    /// The Compositions, as NAME or NAMESPACE/NAME, or instances, as KIND/NAME
    #[arg(required = true, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    names: Vec<String>,
    #[command(flatten)]
    kube: KubeFlags,
}

pub fn run(args: Args, action: OnComposition) -> Result<ExitCode> {
    session::run(async {
        let ((cluster, namespace), mut keys) = (args.kube.connect().await?, Vec::new());
        // A mistyped name changes none.
        for name in &args.names {
            keys.push(Key::of(&session::composition(&cluster, name, &namespace).await?.metadata));
        }
        for key in keys {
            let done = actions::perform(&cluster, &key, |read| action.plan(read)).await?;
            screen::show(screen::printable(&format!("Composition {key} is {done}")))?;
        }
        Ok(ExitCode::SUCCESS)
    })
}
