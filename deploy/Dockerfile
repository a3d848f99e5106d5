# From the root of the checkout: docker build --file deploy/Dockerfile --tag tender .
FROM --platform=$BUILDPLATFORM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -tags kustomize_disable_go_plugin_support \
    -ldflags="-s -w -X github.com/tenderfleet/tender/cmd/tender/internal/cli.release=$VERSION" -o /tender ./cmd/tender

# Alpine brings the root certificates, and the shell with which the chart hands the all-in-one pod its token.
FROM alpine:3
RUN install -d -o 65532 -g 65532 /data
COPY --from=build /tender /usr/local/bin/tender
USER 65532:65532
ENV HOME=/tmp TENDER_HOME=/data/home
ENTRYPOINT ["tender"]
# This needs TENDER_TLS_CERT and TENDER_TLS_KEY, or TENDER_ALLOW_PLAINTEXT=true.
CMD ["up", "--http=0.0.0.0:8080", "--nats-listen=0.0.0.0:4222"]
