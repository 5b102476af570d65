; An action that may add and delete one atom, which then stays true.
(define (domain tokens)
  (:requirements :strips :typing)
  (:types token cell)
  (:predicates (at ?t - token ?c - cell) (next ?a ?b - cell) (stamped ?t - token ?c - cell))
  (:action slide
    :parameters (?t - token ?a ?b - cell)
    :precondition (and (at ?t ?a) (next ?a ?b))
    :effect (and (at ?t ?b) (not (at ?t ?a)) (stamped ?t ?a))))
