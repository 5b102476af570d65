; No types, negative conditions on atoms that change, a negative goal, and an action with no parameter and no condition.
(define (domain lamps)
  (:requirements :strips :negative-preconditions)
  (:predicates (lit ?l) (wired ?a ?b) (power))
  (:action reset :parameters () :precondition (and) :effect (power))
  (:action light
    :parameters (?l)
    :precondition (and (power) (not (lit ?l)))
    :effect (and (lit ?l) (not (power))))
  (:action pass
    :parameters (?a ?b)
    :precondition (and (wired ?a ?b) (lit ?a) (not (lit ?b)) (not (power)))
    :effect (and (lit ?b) (not (lit ?a))))
  (:action douse
    :parameters (?l)
    :precondition (and (wired ?l ?l) (lit ?l))
    :effect (not (lit ?l))))
