#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

use std::sync::Arc;
use std::time::Duration;

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};
use toolgate_domain::*;
use toolgate_enforcer::{Enforcer, Error, Verifier};
use toolgate_jwt::TokenSigner;
use toolgate_ports::Signer;

const NOW: Timestamp = Timestamp::UNIX_EPOCH;
const LIFE: Duration = Duration::from_secs(900);

struct Signed {
    key: String,
    verifier: Verifier,
    token: String,
    bundle: String,
}

fn signed() -> Signed {
    let one = |text: &str| Some(vec![text.to_owned()]);
    let [allow, deny] = [Access::Allow, Access::Deny]
        .map(|access| RuleDraft { access: Some(access), ..RuleDraft::default() });
    let drafts = [
        RuleDraft { command: one("git status"), ..allow },
        RuleDraft { command: one("git push"), ..deny.clone() },
        RuleDraft { tool: one("edit_file"), ..deny },
    ];
    let scope: ScopePath = "acme".parse().unwrap();
    let rules = drafts.iter().flat_map(|draft| draft.build().unwrap()).collect();
    let policy =
        Policy::new(vec![Arc::new(Layer { rules, ..Layer::new(Holder::Scope(scope.clone())) })]);
    let session = Session {
        id: uuid::Uuid::nil(),
        username: "dev".parse().unwrap(),
        scope,
        surface: Surface::Local,
        request: ClientRequest::new(Mode::Build),
        agent: None,
        created_at: NOW,
        expires_at: NOW + LIFE,
        approvals: Approvals::default(),
        version: 1,
    };
    let key = toolgate_jwt::generate_key().unwrap();
    let signer =
        TokenSigner::new(key.as_bytes(), Claims::DEFAULT_ISSUER, Claims::DEFAULT_AUDIENCE).unwrap();
    let token = signer
        .sign(&Grant::new(&session, &policy, &session.context(NOW, false), 1, NOW + LIFE))
        .unwrap();
    Signed {
        key,
        verifier: Verifier::new(&signer.public_keys()).unwrap(),
        token,
        bundle: policy.bundle(),
    }
}

#[test]
fn it_decides_until_the_token_expires_and_then_only_denies() {
    let Signed { verifier, token, bundle, .. } = signed();
    let verified = verifier.verify(&token, NOW).unwrap();
    let enforcer = Enforcer::new(verified.clone(), &bundle).unwrap();
    let calls = ["git status", "make", "git push", "make > out"].map(Call::shell);
    let verdicts = |now| calls.each_ref().map(|call| enforcer.decide(call, now).verdict);
    assert_eq!(verdicts(NOW), [Verdict::Allow, Verdict::Ask, Verdict::Deny, Verdict::Deny]);
    assert_eq!(verdicts(NOW + LIFE), [Verdict::Ask, Verdict::Ask, Verdict::Deny, Verdict::Deny]);
    assert_eq!(verifier.verify(&token, NOW + LIFE).unwrap_err(), Error::Expired);
    for call in &calls {
        assert_eq!(
            Enforcer::only_for(verified.clone(), &bundle, &Relevance::to(&[call.split()]))
                .unwrap()
                .decide(call, NOW),
            enforcer.decide(call, NOW)
        );
    }
    let mut tools = vec!["grep", "edit_file"];
    enforcer.filter(&mut tools, |name| name, NOW);
    assert_eq!(tools, ["grep"]);
}

#[test]
fn any_change_to_the_bundle_is_refused() {
    let Signed { verifier, token, bundle, .. } = signed();
    let token = verifier.verify(&token, NOW).unwrap();
    let flipped =
        (0..bundle.len()).map(|at| format!("{}\u{1}{}", &bundle[..at], &bundle[at + 1..]));
    for altered in flipped
        .chain((0..bundle.len()).map(|end| bundle[..end].into()))
        .chain([format!("{bundle}\n")])
    {
        assert!(
            Enforcer::only_for(token.clone(), &altered, &Relevance::default()).is_err(),
            "{altered}"
        );
    }
}

#[test]
fn a_missing_or_broken_claim_or_header_gives_no_policy() {
    let Signed { key, verifier, token, .. } = signed();
    let header = jsonwebtoken::decode_header(&token).unwrap();
    let claims = json!(verifier.verify(&token, NOW).unwrap().claims());
    let own = EncodingKey::from_ec_pem(key.as_bytes()).unwrap();
    let is_taken = |header: &Header, claims: &Value, key| {
        verifier.verify(&jsonwebtoken::encode(header, claims, key).unwrap(), NOW).is_ok()
    };
    assert!(is_taken(&header, &claims, &own));

    for name in claims.as_object().unwrap().keys() {
        let (mut without, mut broken) = (claims.clone(), claims.clone());
        without.as_object_mut().unwrap().remove(name);
        broken[name] = "not this!".into();
        assert!(!is_taken(&header, &without, &own) && !is_taken(&header, &broken, &own), "{name}");
    }
    let (other, shared) = (
        EncodingKey::from_ec_pem(signed().key.as_bytes()).unwrap(),
        EncodingKey::from_secret(&[7; 32]).unwrap(),
    );
    assert!(!is_taken(&header, &claims, &other));
    assert!(!is_taken(&Header { alg: Algorithm::HS256, ..header.clone() }, &claims, &shared));
    assert!(!is_taken(&Header { typ: Some("JWT".into()), ..header.clone() }, &claims, &own));
    assert!(!is_taken(&Header { kid: None, ..header }, &claims, &own));
}
