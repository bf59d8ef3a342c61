//! The route by which the nodes of a cluster ask each other.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};

use super::body::{BodyKind, Upload};
use super::guard::presented_token;
use super::{Shared, questions};
use crate::cluster::peers::{Ask, PeerReply, SHARDS_HEADER};
use crate::error::{Kind, Result, invalid};
use crate::{codec, limits};

pub(super) async fn answer(State(app): Shared, headers: HeaderMap, body: Upload) -> Result<Response> {
    // Even on loopback, where nothing else needs a token: a node of another cluster must get no parts.
    if !presented_token(&headers).is_some_and(|token| app.guard.read().is_cluster_token(&token)) {
        return Err(Kind::Unauthorized.error("this needs the same cluster.token on both nodes"));
    }
    let cluster = app.node.cluster.clone().ok_or_else(|| invalid("this server is not part of a cluster"))?;
    let ask = postcard::from_bytes(&app.read_body_as(body, limits::RECORD_BYTES, BodyKind::OfPeer).await?.0)
        .map_err(invalid)?;
    // Apart from this node's own questions, which wait for other nodes while they hold their permits.
    let is_question = matches!(ask, Ask::Partials(..) | Ask::Ids(..));
    let permit = is_question.then(|| super::try_permit(&app.peer_queries)).transpose()?;
    let (reply, permit) = app.blocking(move |_| Ok((cluster.answer(&ask)?, permit))).await?;
    Ok(match reply {
        PeerReply::Parts(parts) => questions::held_bytes(codec::encode(&parts))?.into_response(),
        PeerReply::Ids { shards, ids } => (
            [(SHARDS_HEADER, format!("{shards:?}"))],
            questions::id_lines(ids, app.node.settings.limits.client_time, permit),
        )
            .into_response(),
    })
}
