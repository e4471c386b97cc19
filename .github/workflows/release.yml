name: release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The upgrade test runs the last release.
          persist-credentials: false
      - name: Allow the network namespace of tests/live
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  publish:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: write
      packages: write
      id-token: write # The signatures are this workflow's, so there is no key to keep.
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Name the image, if the tag is the version
        id: name
        run: |
          make .venv/.installed
          version=$(.venv/bin/python scripts/package_release.py version "$GITHUB_REF_NAME")
          echo "image=ghcr.io/${GITHUB_REPOSITORY,,}:$version" >> "$GITHUB_OUTPUT"
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: sigstore/cosign-installer@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: docker/build-push-action@v6
        id: image
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          tags: ${{ steps.name.outputs.image }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
          sbom: true
          provenance: mode=max
          push: true
      - name: Package, sign and publish
        env:
          IMAGE: ${{ steps.name.outputs.image }}@${{ steps.image.outputs.digest }}
          GH_TOKEN: ${{ github.token }}
        run: |
          .venv/bin/python scripts/package_release.py files "$IMAGE" dist
          cosign sign --yes --recursive "$IMAGE"
          cosign sign-blob --yes --bundle dist/SHA256SUMS.bundle dist/SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file CHANGELOG.md dist/*
