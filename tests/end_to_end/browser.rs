//! As much of a browser as the console's forms need.

use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;

use crate::server::Server;

pub struct Browser {
    http: Client,
    url: String,
    pub cookie: String,
}

pub struct Shown {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Shown {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn field(&self, name: &str) -> &str {
        let (_, rest) = self.text.split_once(&format!("name=\"{name}\" value=\"")).unwrap();
        rest.split('"').next().unwrap()
    }
}

pub fn load(request: RequestBuilder) -> Shown {
    let response = request.send().unwrap();
    Shown {
        status: response.status().as_u16(),
        headers: response.headers().clone(),
        text: response.text().unwrap(),
    }
}

impl Browser {
    pub fn signed_out(server: &Server) -> Self {
        let http = Client::builder().no_proxy().redirect(Policy::none()).build().unwrap();
        Self { http, url: server.url.clone(), cookie: String::new() }
    }

    pub fn signed_in(server: &Server, token: &str) -> Self {
        let mut browser = Self::signed_out(server);
        let reply = load(browser.form("/sign-in", &[("token", token)]));
        assert_eq!(reply.status, 303, "{}", reply.text);
        browser.cookie = reply.header("set-cookie").split(';').next().unwrap().into();
        browser
    }

    pub fn get(&self, path: &str) -> Shown {
        load(self.http.get(format!("{}{path}", self.url)).header("cookie", &self.cookie))
    }

    /// A form with only these fields.
    pub fn form(&self, path: &str, fields: &[(&str, &str)]) -> RequestBuilder {
        let body =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        self.http.post(format!("{}{path}", self.url)).header("cookie", &self.cookie).body(body)
    }

    pub fn submit(&self, path: &str, fields: &[(&str, &str)]) -> Shown {
        let page = self.get("/tokens");
        load(self.form(path, &[fields, &[("form_token", page.field("form_token"))]].concat()))
    }
}
