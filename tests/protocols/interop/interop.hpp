// The service grpc.testing.TestService, as gRPC's interoperability tests describe it.
#pragma once

#include <polder/grpc.hpp>
#include <polder/http.hpp>
#include <polder/polder.hpp>

#include "fields.hpp"

namespace interop {

namespace grpc = polder::grpc;
using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using polder::Result;

// The fields of `SimpleRequest` and `StreamingOutputCallRequest`.
inline constexpr unsigned response_size = 2;
inline constexpr unsigned response_parameters = 2;
inline constexpr unsigned request_payload = 3;
inline constexpr unsigned response_status = 7;
inline constexpr unsigned orca_oob_report = 8;
inline constexpr unsigned orca_per_query_report = 11;

inline constexpr const char* echoed_initial = "x-grpc-test-echo-initial";
inline constexpr const char* echoed_trailing = "x-grpc-test-echo-trailing-bin";
inline constexpr const char* load_trailer = "endpoint-load-metrics-bin";
inline constexpr const char* load_method = "/xds.service.orca.v3.OpenRcaService/StreamCoreMetrics";

inline std::string method(std::string_view name) { return std::string("/grpc.testing.TestService/").append(name); }

inline Fields payload_of(std::uint64_t size) {
  return Fields().with(2, std::string(static_cast<std::size_t>(size), '\0'));
}

/// The size of the payload in a message's first field.
inline std::size_t size_in(const Fields& message) { return message.inner(1).bytes(2).size(); }

/// An `OrcaLoadReport` has the fields of a `TestOrcaReport`, but another as its third.
inline std::string load_report_for(Fields test_report) { return std::move(test_report).with_gap_at(3).encoded(); }

Result<> serve(polder::TcpListener& listener);

/// Runs every case, and prints a line for each.
Result<> call(const std::string& url);

}  // namespace interop
