//! One OTLP request as protobuf over HTTP.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use http::{
    HeaderValue, Method, Request,
    header::{CONTENT_ENCODING, CONTENT_TYPE},
};
use opentelemetry_proto::tonic::collector::metrics::v1::{ExportMetricsServiceRequest, ExportMetricsServiceResponse};
use prost::Message;

use super::failure::{CHECK_PROTOCOL, Failure, Remedy};
use crate::output::net::{client::Client, destination::Destination};

pub(super) async fn export(
    client: &Client,
    destination: &Destination,
    message: ExportMetricsServiceRequest,
    gzip: bool,
) -> Result<ExportMetricsServiceResponse, Failure> {
    let mut body = message.encode_to_vec();
    drop(message);
    let mut headers = destination.headers.clone();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-protobuf"));
    if gzip {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        body = encoder.write_all(&body).and_then(|()| encoder.finish()).expect("writing to a Vec cannot fail");
        headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    }
    let mut request = Request::new(body.into());
    *request.method_mut() = Method::POST;
    *request.uri_mut() = destination.url.clone();
    *request.headers_mut() = headers;

    let answer = client.exchange(request).await?;
    if !answer.status.is_success() {
        return Err(Failure::from_http(&answer));
    }
    // A login page also says 200, so the status alone does not prove that the points arrived.
    ExportMetricsServiceResponse::decode(answer.body.clone()).map_err(|_| Failure {
        server_message: String::from_utf8_lossy(&answer.body).into_owned(),
        // A web page is no back end's answer, but "OK" or some JSON may be.
        may_be_stored: !answer.body.trim_ascii_start().starts_with(b"<"),
        ..Failure::new(Remedy::GiveUp, format!("HTTP {}, but the answer is not OTLP", answer.status), CHECK_PROTOCOL)
    })
}
