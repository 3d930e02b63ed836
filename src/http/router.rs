//! From a path to its routes, when the server is our own. A host's app has actix-web's router, which tries a regular
//! expression for each path in turn, and takes megabytes to compile them on each thread.

use super::{route::Route, routes::ROUTES};
use actix_web::dev::{Path, Url};
use matchit::Router;
use smallvec::SmallVec;
use std::sync::LazyLock;

static ROUTER: LazyLock<Router<&'static [Route]>> = LazyLock::new(|| {
    let mut router = Router::new();
    for routes in by_path() {
        let path = routes[0].path;
        let rest = path.strip_suffix(":.+}").and_then(|path| path.rsplit_once('{'));
        let pattern = rest.map_or(path.to_owned(), |(prefix, name)| format!("{prefix}{{*{name}}}"));
        router.insert(pattern, routes).expect("the table's paths are distinct");
    }
    router
});

/// The routes of each path.
pub fn by_path() -> impl Iterator<Item = &'static [Route]> {
    ROUTES.chunk_by(|one, next| one.path == next.path)
}

/// Also notes the path's variable segments in it, as actix-web would.
pub fn resolve(path: &mut Path<Url>) -> &'static [Route] {
    let found = ROUTER.at(path.as_str()).ok().filter(|found| found.params.iter().all(|(_, text)| !text.is_empty()));
    let Some(found) = found else { return &[] };
    let segments: SmallVec<[_; 3]> = found.params.iter().map(|(name, text)| (name, text.to_owned())).collect();
    let routes = *found.value;
    segments.into_iter().for_each(|(name, text)| path.add_static(name, text));
    routes
}

#[cfg(test)]
mod tests {
    use super::*;
    use actix_web::dev::ResourceDef;

    fn read(path: &Path<Url>) -> (Vec<(&str, &str)>, Option<Vec<String>>) {
        (path.iter().collect(), path.load().ok())
    }

    #[test]
    fn a_path_means_the_same_here_and_in_a_hosts_app() {
        let hosts: Vec<_> = by_path().map(|routes| (ResourceDef::new(routes[0].path), routes[0].path)).collect();
        let odd = ["x", "", "start", "stream", "a/b", "a%2Fb", "%25%32", "%C3%A9%0A", "%FF", "%73tream", "..", "a+b"];
        for (_, pattern) in &hosts {
            let segments: Vec<_> = pattern.split('/').collect();
            for (place, text) in (1..=segments.len()).flat_map(|place| odd.map(|text| (place, text))) {
                let mut asked: Vec<_> =
                    segments.iter().map(|own| if own.starts_with('{') { "v" } else { own }).collect();
                asked.splice(place..segments.len().min(place + 1), [text]);
                let path = || Path::new(Url::new(asked.join("/").parse().unwrap()));
                let (mut ours, mut theirs) = (path(), path());
                let expected = hosts.iter().find(|(resource, _)| resource.capture_match_info(&mut theirs));
                let found = resolve(&mut ours).first().map(|route| route.path);
                assert_eq!((found, read(&ours)), (expected.map(|(_, path)| *path), read(&theirs)), "{asked:?}");
            }
        }
    }
}
