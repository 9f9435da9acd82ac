//! Turns a request into a screen, a file or an action.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use axum::Router;
use axum::extract::State;
use axum::middleware::from_fn_with_state;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{MethodRouter, any};
use http::header::{CONTENT_TYPE, HeaderValue, LOCATION};
use http::{Method, StatusCode, Uri};
use send_wrapper::SendWrapper;

use crate::actions::Action;
use crate::guard;
use crate::query::Query;
use crate::screens::{self, Screen, layout};
use crate::site::Site;

const STYLES: &str = concat!(
    include_str!("../assets/frame.css"),
    include_str!("../assets/widgets.css"),
    include_str!("../assets/screens.css")
);

/// axum wants state and futures that may move between threads. The site cannot, and need not, since every connection
/// is served on the site's own thread. The same goes for the futures that the handlers below wrap.
type SiteState = SendWrapper<Rc<Site>>;

/// All paths begin with the secret, which the guard checks.
pub fn router(site: &Rc<Site>) -> Router {
    Router::new()
        .route("/{secret}/", screen(async |site, query| screens::fleet::screen(site, query).await))
        .route("/{secret}/composition", screen(async |site, query| screens::composition::screen(site, query).await))
        .route("/{secret}/manifest", screen(async |site, query| screens::manifest::screen(site, query).await))
        .route("/{secret}/synthesizers", screen(async |site, query| screens::synthesizers::screen(site, query).await))
        .route("/{secret}/synthesizer", screen(async |site, query| screens::synthesizer::screen(site, query).await))
        .route("/{secret}/preview", screen(async |site, query| screens::preview::screen(site, query)))
        .route("/{secret}/pipeline", screen(async |site, _| Ok(screens::pipeline::screen(site))))
        .route("/{secret}/confirm", screen(async |site, query| screens::confirm::screen(site, query).await))
        .route("/{secret}/act", no_such_screen().post(act))
        .route("/{secret}/app.css", file("text/css; charset=utf-8", STYLES))
        .route("/{secret}/app.js", file("text/javascript; charset=utf-8", include_str!("../assets/app.js")))
        .route("/{secret}/icon.svg", file("image/svg+xml", include_str!("../assets/icon.svg")))
        .fallback(no_such_screen())
        .layer(from_fn_with_state(Arc::from(site.secret.as_str()), guard::protect))
        .with_state(SendWrapper::new(site.clone()))
}

fn file(content_type: &'static str, text: &'static str) -> MethodRouter<SiteState> {
    any(move || async move { ([(CONTENT_TYPE, content_type)], text) })
}

fn screen(
    draw: impl AsyncFn(&Rc<Site>, &Query) -> Result<Screen> + Copy + Send + Sync + 'static,
) -> MethodRouter<SiteState> {
    any(move |State(site): State<SiteState>, method: Method, uri: Uri| {
        SendWrapper::new(async move {
            let visit = Visit::begin(site.take(), method, &uri);
            match draw(&visit.site, &visit.query).await {
                Ok(screen) => visit.page(screen).into_response(),
                Err(error) => visit.error_page(&error),
            }
        })
    })
}

fn no_such_screen() -> MethodRouter<SiteState> {
    screen(async |_, _| Err(anyhow!("there is no such screen")))
}

fn act(State(site): State<SiteState>, method: Method, uri: Uri) -> impl Future<Output = Response> + Send {
    SendWrapper::new(async move {
        let visit = Visit::begin(site.take(), method, &uri);
        match carry_out(&visit.site, &visit.query).await {
            Ok(next) => (StatusCode::SEE_OTHER, [(LOCATION, next)], Html("")).into_response(),
            Err(error) => visit.error_page(&error),
        }
    })
}

/// Carries out an action, and returns the address of the screen that says what was done.
async fn carry_out(site: &Site, query: &Query) -> Result<HeaderValue> {
    let action = Action::parse(query)?;
    let done = action.carry_out(site, query).await?;
    Ok(Query::of(&query.key()).with("done", done).to(action.screen()).try_into()?)
}

/// One request for a screen or an action.
struct Visit {
    site: Rc<Site>,
    method: Method,
    /// The path after the secret.
    path: String,
    query: Query,
}

impl Visit {
    fn begin(site: Rc<Site>, method: Method, uri: &Uri) -> Self {
        site.visit();
        let (_, path) = guard::split_secret(uri).unwrap_or_default();
        Self { site, method, path: path.into(), query: Query::parse(uri.query().unwrap_or_default()) }
    }

    fn page(&self, screen: Screen) -> Html<String> {
        Html(layout(&self.site, &self.path, &self.query, screen))
    }

    fn error_page(&self, error: &anyhow::Error) -> Response {
        let is_action = self.method == Method::POST || self.path == "confirm";
        let status = match error.downcast_ref::<rondo_cluster::Error>().map(rondo_cluster::Error::code) {
            Some(401 | 403) => StatusCode::FORBIDDEN,
            Some(400..500) => StatusCode::CONFLICT,
            Some(_) => StatusCode::BAD_GATEWAY,
            None if is_action => StatusCode::CONFLICT,
            None => StatusCode::NOT_FOUND,
        };
        // A screen that has failed may work later, but the browser must not repeat an action.
        let screen = Screen { live: !is_action, ..screens::failure(status, error) };
        (status, self.page(screen)).into_response()
    }
}
