# On a tag such as v0.2.0: binaries with checksums in a draft release, and an image for both architectures.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: The tag is the version
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml

  binary:
    needs: version
    strategy:
      matrix:
        include:
          # A static glibc can crash when it resolves a name with the host's own modules, so these use musl.
          - {runner: ubuntu-24.04, platform: linux-amd64, target: x86_64-unknown-linux-musl}
          - {runner: ubuntu-24.04-arm, platform: linux-arm64, target: aarch64-unknown-linux-musl}
          - {runner: macos-15-intel, platform: darwin-amd64, target: x86_64-apple-darwin}
          - {runner: macos-15, platform: darwin-arm64, target: aarch64-apple-darwin}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y --no-install-recommends musl-tools
      - run: rustup toolchain install 1.95 --profile minimal --target "$TARGET"
      - run: cargo +1.95 build --locked --release --bin rondo --target "$TARGET"
      - run: |
          "target/$TARGET/release/rondo" render -f examples/hello.yaml
      - name: Pack it
        env:
          PLATFORM: ${{ matrix.platform }}
        run: tar -czf "rondo-${GITHUB_REF_NAME#v}-$PLATFORM.tar.gz" LICENSE -C "target/$TARGET/release" rondo
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: rondo-*.tar.gz

  image:
    needs: version
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, architecture: amd64}
          - {runner: ubuntu-24.04-arm, architecture: arm64}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      ARCHITECTURE: ${{ matrix.architecture }}
      TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
      - run: docker build --push --tag "ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCHITECTURE" .

  release:
    needs: [binary, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - name: Give both images one name
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum rondo-*.tar.gz >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." rondo-*.tar.gz SHA256SUMS
