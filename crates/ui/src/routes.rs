//! Turns a request into a screen, a file or an action.

use std::convert::Infallible;
use std::rc::Rc;

use anyhow::{Result, anyhow};
use http::header::{CONTENT_TYPE, HeaderValue, LOCATION};
use http::{Method, Request, Response, StatusCode};
use hyper::body::Incoming;

use crate::actions::Action;
use crate::guard;
use crate::query::Query;
use crate::screens::{self, layout};
use crate::site::Site;

const HTML: &str = "text/html; charset=utf-8";
const STYLES: &str = concat!(
    include_str!("../assets/frame.css"),
    include_str!("../assets/widgets.css"),
    include_str!("../assets/screens.css")
);
const FILES: [(&str, &str, &str); 3] = [
    ("app.css", "text/css; charset=utf-8", STYLES),
    ("app.js", "text/javascript; charset=utf-8", include_str!("../assets/app.js")),
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

pub async fn answer(site: Rc<Site>, request: Request<Incoming>) -> Result<Response<String>, Infallible> {
    let mut response = match guard::admit(&request, &site.secret) {
        Err(why) => respond(StatusCode::FORBIDDEN, "text/plain; charset=utf-8", format!("{why}\n")),
        Ok(path) => {
            let (query, live) = (
                Query::parse(request.uri().query().unwrap_or_default()),
                request.method() != Method::POST && path != "confirm",
            );
            route(&site, request.method(), path, &query).await.unwrap_or_else(|error| {
                let status = match error.downcast_ref::<rondo_cluster::Error>().map(rondo_cluster::Error::code) {
                    Some(401 | 403) => StatusCode::FORBIDDEN,
                    Some(400..500) => StatusCode::CONFLICT,
                    Some(_) => StatusCode::BAD_GATEWAY,
                    None if live => StatusCode::NOT_FOUND,
                    None => StatusCode::CONFLICT,
                };
                let screen = screens::Screen { live, ..screens::failure(status, &error) };
                respond(status, HTML, layout(&site, path, &query, screen))
            })
        }
    };
    for (name, value) in guard::HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    Ok(response)
}

async fn route(site: &Rc<Site>, method: &Method, path: &str, query: &Query) -> Result<Response<String>> {
    if let Some((_, kind, text)) = FILES.iter().find(|(name, ..)| *name == path) {
        return Ok(respond(StatusCode::OK, kind, text.to_string()));
    }
    site.visit();
    let screen = match path {
        "act" if method == Method::POST => return act(site, query).await,
        "" => screens::fleet::screen(site, query).await,
        "composition" => screens::composition::screen(site, query).await,
        "manifest" => screens::manifest::screen(site, query).await,
        "synthesizers" => screens::synthesizers::screen(site, query).await,
        "synthesizer" => screens::synthesizer::screen(site, query).await,
        "preview" => screens::preview::screen(site, query),
        "pipeline" => Ok(screens::pipeline::screen(site)),
        "confirm" => screens::confirm::screen(site, query).await,
        _ => Err(anyhow!("there is no such screen")),
    };
    Ok(respond(StatusCode::OK, HTML, layout(site, path, query, screen?)))
}

async fn act(site: &Site, query: &Query) -> Result<Response<String>> {
    let action = Action::parse(query)?;
    let done = action.carry_out(site, query).await?;
    let mut response = respond(StatusCode::SEE_OTHER, HTML, String::new());
    response.headers_mut().insert(LOCATION, Query::of(&query.key()).with("done", done).to(action.screen()).try_into()?);
    Ok(response)
}

fn respond(status: StatusCode, kind: &'static str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}
