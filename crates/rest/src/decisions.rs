use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::Serialize;
use toolgate_domain::{
    Approvals, Call, Decision, Receipt, RequestState, RequestStatus, Timestamp, limits,
};
use toolgate_http::{Authenticated, Problem, read_json};
use toolgate_service::{Decided, Service};
use uuid::Uuid;

use crate::sessions::{SessionPath, session_id};

#[derive(Serialize)]
pub(crate) struct Reply {
    #[serde(flatten)]
    decision: Decision,
    receipt: Option<Uuid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    approval: Option<RequestReply>,
}

#[derive(Serialize)]
pub(crate) struct RequestReply {
    id: Uuid,
    url: String,
    status: RequestStatus,
    expires_at: Timestamp,
}

impl RequestReply {
    fn new(service: &Service, RequestState { id, status, expires_at, .. }: RequestState) -> Self {
        Self { id, url: service.approval_url(id), status, expires_at }
    }
}

pub(crate) async fn decide(
    State(service): State<Arc<Service>>,
    Authenticated(caller): Authenticated,
    path: SessionPath,
    body: Body,
) -> Result<Json<Reply>, Problem> {
    let call: Call = read_json(body, limits::CALL_BYTES).await?;
    let Decided { decision, receipt, request } =
        service.decide(&caller, session_id(path)?, &call).await?;
    Ok(Json(Reply {
        decision,
        receipt,
        approval: request.map(|request| RequestReply::new(&service, request)),
    }))
}

pub(crate) async fn report(
    State(service): State<Arc<Service>>,
    Authenticated(caller): Authenticated,
    path: SessionPath,
    body: Body,
) -> Result<StatusCode, Problem> {
    let receipts: Vec<Receipt> = read_json(body, limits::CALL_BYTES).await?;
    service.report(&caller, session_id(path)?, &receipts).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(crate) async fn request_status(
    State(service): State<Arc<Service>>,
    Authenticated(caller): Authenticated,
    path: Result<Path<(Uuid, Uuid)>, PathRejection>,
) -> Result<Json<RequestReply>, Problem> {
    let Path((session, id)) = path.map_err(|_| Approvals::NO_REQUEST)?;
    Ok(Json(RequestReply::new(&service, service.request_status(&caller, session, id).await?)))
}
