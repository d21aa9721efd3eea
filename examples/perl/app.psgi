# A web application for a prefork server. One profile covers all its workers:
#
#     luasamp record -o starman.svg -- starman --listen 127.0.0.1:5000 examples/perl/app.psgi
#     wrk -d10 http://127.0.0.1:5000/
#
# The route /order leaks in two ways. A snapshot of a worker names both:
#
#     wrk -d5 http://127.0.0.1:5000/order
#     luasamp heap $(pgrep -nf 'starman worker')
use strict;
use warnings;

package Shop;

use Digest::MD5 qw(md5_hex);
use JSON::PP    ();

my $json = JSON::PP->new->canonical;

sub catalogue {
    return [ map { { id => $_, name => "item $_", cents => $_ * 37 % 1000 } } 1 .. 50 ];
}

my $orders = 0;
my %receipts;    # so that they can be sent again, but nothing ever removes one

# Each item refers back to its cart, so neither is ever freed. The cure is Scalar::Util's `weaken`.
sub fill_cart {
    my $cart = bless { items => [] }, 'Shop::Cart';
    push @{ $cart->{items} }, bless { %$_, cart => $cart }, 'Shop::Item' for @_;
    return $cart;
}

sub order {
    my $cart    = fill_cart( @{ catalogue() }[ 0 .. 2 ] );
    my $receipt = { order => ++$orders, items => [ map { $_->{name} } @{ $cart->{items} } ] };
    $receipts{"$$-$orders"} = $receipt;
    return $receipt;
}

sub respond {
    my ($request) = @_;
    my $body = $json->encode( $request->{PATH_INFO} eq '/order' ? order() : catalogue() );
    return [ 200, [ 'Content-Type' => 'application/json', ETag => md5_hex($body) ], [$body] ];
}

\&respond;
