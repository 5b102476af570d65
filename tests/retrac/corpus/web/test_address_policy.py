"""The rule on addresses is tested on the check alone. Names go to a stand-in resolver, and nothing is connected to."""

from ipaddress import ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from datagen.retrac.corpus.protocol import PageUnavailable
from datagen.retrac.corpus.web.address_policy import AddressPolicy
from datagen_formats.errors import UsageError

PUBLIC, PUBLIC_V6 = "93.184.215.14", "2606:2800:21f:cb07::1"
CLOSED_BLOCKS = (
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.168.0.0/16 "
    "198.18.0.0/15 224.0.0.0/4 240.0.0.0/4 168.63.129.16/32"
)
CLOSED = st.sampled_from(CLOSED_BLOCKS.split()).flatmap(lambda block: st.ip_addresses(network=ip_network(block)))


def check(url, *answers, allowed=()):
    return AddressPolicy(allowed, resolve=lambda host: list(answers)).addresses_of(URL(url))


def is_refused(url, *answers, allowed=()):
    try:
        check(url, *answers, allowed=allowed)
    except PageUnavailable as reason:
        return "not a public one" in str(reason)
    return False


def test_a_public_host_gives_the_addresses_to_connect_to():
    assert check("https://site.example/page", PUBLIC, PUBLIC_V6, PUBLIC) == [PUBLIC, PUBLIC_V6]
    assert check(f"http://{PUBLIC}:8080/") == [PUBLIC]
    assert check("http://site.example/", f"64:ff9b::{PUBLIC}") == [f"64:ff9b::{PUBLIC}"]


@given(CLOSED)
def test_a_closed_address_is_refused_however_it_is_written(address):
    number, (a, b, c, d) = int(address), address.packed
    in_ipv6 = [
        f"::ffff:{address}",
        f"::{address}",
        f"64:ff9b::{address}",
        f"2002:{number >> 16:x}:{number & 0xFFFF:x}::",
    ]
    numeric = [address, f"{address}.", number, hex(number), f"0{a:o}.{b}.{c}.{d}", f"{a}.{number & 0xFFFFFF}"]
    for host in [*numeric, *(f"[{form}]" for form in in_ipv6)]:
        # The resolver would call any name public, so a form that got as far as it would pass.
        assert is_refused(f"http://{host}/", PUBLIC), host
    for answer in [str(address), *in_ipv6]:
        assert is_refused("http://site.example/", answer)
        assert is_refused("http://site.example/", PUBLIC, answer)


@pytest.mark.parametrize(
    "address", ["::", "::1", "fe80::1", "fd00:ec2::254", "fec0::1", "ff02::1", "2001::1", "100::1"]
)
def test_a_closed_ipv6_address_is_refused(address):
    assert is_refused(f"http://[{address}]/", PUBLIC) and is_refused("http://site.example/", address)


def test_digits_and_dots_of_another_width_are_an_address_too():
    assert is_refused("http://１２７。０。０。１/", PUBLIC)


@pytest.mark.parametrize("url", ["file:///notes.txt", "ftp://site.example/", "//site.example/", "data:,a", "ws://a.b/"])
def test_only_http_and_https_open_even_on_an_allowed_host(url):
    with pytest.raises(PageUnavailable, match="Only URLs that begin with http"):
        check(url, PUBLIC, allowed=["site.example"])


def test_a_url_with_a_user_is_refused():
    with pytest.raises(PageUnavailable, match="user name"):
        check("http://wiki.corp@site.example/", PUBLIC, allowed=["wiki.corp"])


def test_an_allowed_host_opens_and_no_other_does():
    allowed, private = ["Wiki.Corp", "10.0.0.5:8080", "[fd00::5]"], "10.0.0.5"
    for url in ("http://wiki.corp/", "https://WIKI.corp:8443/", "http://10.0.0.5:8080/", "http://[fd00::5]/"):
        assert check(url, private, allowed=allowed)
    for url in ("http://10.0.0.5/", "http://a.wiki.corp/", "http://wiki.corp.example/", "http://other.corp:8080/"):
        assert is_refused(url, private, allowed=allowed)


def test_a_name_without_an_address_is_not_found():
    with pytest.raises(PageUnavailable, match="not found"):
        check("http://site.example/")


@pytest.mark.parametrize("host", ["", "*", "*.corp", "http://wiki.corp", "a.corp,b.corp", "10.0.0.0/8", "wiki.corp:x"])
def test_an_allowed_host_is_one_plain_host(host):
    with pytest.raises(UsageError, match="--allow-host takes one host"):
        AddressPolicy([host])
